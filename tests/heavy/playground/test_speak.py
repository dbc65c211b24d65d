import wave

from playwright.sync_api import expect

from antiphon_client import SynthesisConfig
from tests.heavy.playground.acts import (
    PHONE,
    button,
    downloaded,
    fits_its_screen,
    reaches,
    speak,
)
from tests.support.harness import eventually
from tests.support.scripted import at_work, expected_pcm


def last_call(server):
    return server.client.get_request(server.client.list_requests()[0].request_id)


def test_by_keyboard_it_speaks_text_as_text_and_saves_every_sample(scripted, visit):
    page = visit(scripted)
    reaches(page, "server", "Ready")
    for _ in range(6):  # three views, the model, the voice, and the text
        page.keyboard.press("Tab")
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(text := "<b>A</b> &c.\n\n  So.")
    page.keyboard.press("Control+Enter")
    reaches(page, "speak", "Finished")
    assert page.locator("#spoken").text_content() == text
    assert page.locator("#spoken .said").all_text_contents() == ["<b>A</b>", "&c.", "So."]

    profile = last_call(scripted).profile
    with wave.open(str(downloaded(page, "Download WAV"))) as file:
        assert file.getframerate() == 16_000
        assert file.readframes(file.getnframes()) == expected_pcm(profile.seed, 4, 2)
    shown = page.locator("#speak-view .waterfall .name").all_text_contents()
    assert set(shown) == {stage.name for stage in profile.stages} | {"segment 0", "segment 1"}


def test_a_word_is_lit_while_it_is_heard_and_escape_stops_the_call(scripted, visit, shoot):
    page = visit(scripted, color_scheme="dark")
    endless = "o" * 250  # 25 s
    speak(page, f"So {endless} on. WAIT for it.")
    expect(page.locator("#spoken .lit")).to_have_text(endless)
    assert page.locator("#spoken .said").count() == 2
    expect(button(page, "Stop")).to_be_focused()
    page.keyboard.press("Escape")
    reaches(page, "speak", "Stopped")
    expect(button(page, "Speak")).to_be_focused()
    expect(button(page, "Download WAV")).to_be_enabled()
    expect(page.locator("#speak-view .waterfall")).to_be_visible()
    assert eventually(lambda: not scripted.worker("voice").active)
    shoot(page, "speak-stopped")


def test_on_a_phone_overload_is_retried_and_sentences_stand_in_for_words(scripted, visit, shoot):
    page = visit(scripted, **PHONE)
    with at_work(scripted.client, SynthesisConfig(model="plain")):
        speak(page, "A b. So.", "plain")
        expect(page.locator("#speak-notice")).to_contain_text("The server is busy")
        shoot(page, "overload")
    eventually(lambda: not scripted.worker("plain").active)
    button(page, "Try again").click()
    reaches(page, "speak", "Finished")
    assert page.locator("#spoken .said").all_text_contents() == ["A b.", "So."]
    expect(page.locator("#speak-notice")).to_be_empty()
    shoot(page, "speak-finished")
    assert fits_its_screen(page)
    page.get_by_role("link", name="Status").click()
    expect(page.locator("#status-calls")).to_contain_text("Failed")
    shoot(page, "status-failed")
    assert fits_its_screen(page)


def test_text_that_was_not_spoken_is_explained(scripted, visit):
    page = visit(scripted)
    for text, notice in [
        (" ", "There is nothing to say"),
        ("...", "Nothing was spoken"),
        ("A. RAISE.", "Some of the text was not spoken"),
    ]:
        speak(page, text)
        expect(page.locator("#speak-notice")).to_contain_text(notice)
