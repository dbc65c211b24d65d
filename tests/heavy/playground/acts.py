"""What a person does on the page."""

import base64
from pathlib import Path

from playwright.sync_api import expect

DESKTOP = {"viewport": {"width": 1280, "height": 860}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def speak(page, text, model=None):
    if model:
        page.locator("#speak-model").select_option(model)
    page.locator("#speak-text").fill(text)
    button(page, "Speak").click()


def choose_file(page, file):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose a file").click()
    chooser.value.set_files(file)


def drop(page, name, data):
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            const content = Uint8Array.from(atob(bytes), (c) => c.charCodeAt());
            transfer.items.add(new File([content], name));
            return transfer;
        }""",
        [name, base64.b64encode(data).decode()],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})


def reaches(page, part, state):
    """Wait for the badge of `speak`, `listen` or `server`."""
    expect(page.locator(f"#{part}-state")).to_have_text(state)


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return Path(download.value.path())


def watch_for(page, selector):
    """Returns a way to read each text that the selector has matched, however briefly."""
    seen = page.evaluate_handle(
        """(selector) => {
            const seen = new Set();
            new MutationObserver(() => {
                for (const each of document.querySelectorAll(selector)) seen.add(each.textContent);
            }).observe(document.body, { subtree: true, childList: true });
            return seen;
        }""",
        selector,
    )
    return lambda: seen.evaluate("(seen) => [...seen]")


def fits_its_screen(page):
    width = page.viewport_size["width"]
    return page.evaluate("document.documentElement.scrollWidth") <= width
