"""Headless Chromium, with a file as its microphone."""

import os
import re
import shutil
import wave
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.heavy.playground.acts import DESKTOP, PHONE
from tests.support.http import http_server
from tests.support.scripted import model, speech

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """A sentence, twice. The name needs quoting in every language."""
    path = tmp_path_factory.mktemp("recording") / "it's a; talk.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(speech(1.2, 1.2))
    return path


@pytest.fixture(scope="session")
def browser(recording, tmp_path_factory):
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in CHROMIUM"
    microphone = shutil.copy(recording, tmp_path_factory.mktemp("device") / "microphone.wav")
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*flags, "--disable-gpu"])


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    tables = (
        model("voice"),
        model("plain", options={"word_times": False}, max_streams=1),
        model("ears", "scripted-asr"),
    )
    with http_server(tmp_path_factory.mktemp("scripted"), *tables) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens a view. No page may raise, break its content policy, or call another site."""
    contexts, faults = [], []

    def open_view(server, view="speak", **settings):
        settings = DESKTOP | {"reduced_motion": "reduce"} | settings
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda m: m.type == "error" and _is_fault(m.text) and faults.append(m))
        page.on("request", lambda r: server.url in r.url or faults.append(r.url))
        page.goto(f"{server.url}/#{view}")
        return page

    yield open_view
    for context in contexts:
        context.close()
    assert not faults


def _is_fault(message):
    """Chromium also logs each refusal and lost connection, which the page is meant to meet."""
    return not re.search(r"status of 40[13]|ERR_CONNECTION|ERR_EMPTY|WebSocket", message)


@pytest.fixture
def shoot():
    """Saves pictures of a state at both sizes, if SCREENSHOTS names a folder."""

    def save(page, name):
        if folder := os.environ.get("SCREENSHOTS"):
            own = page.viewport_size
            for kind, size in {"desktop": DESKTOP, "phone": PHONE}.items():
                page.set_viewport_size(size["viewport"])
                page.screenshot(path=Path(folder, f"{kind}-{name}.png"), full_page=True)
            page.set_viewport_size(own)

    return save
