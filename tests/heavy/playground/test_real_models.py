"""The page speaks and listens, end to end, on the default models."""

import re

import jiwer
import pytest
from playwright.sync_api import expect

from tests.heavy.playground.acts import button, choose_file, downloaded, reaches, speak
from tests.support.harness import serve
from tests.support.http import HTTP, http_url
from tests.support.scripted import pcm_config, speech, words

TEXT = "Your table is ready. It is by the window, and we can hold it for you."


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with serve(HTTP, tmp_path_factory.mktemp("real")) as server:
        server.url = http_url(server)
        yield server


def test_what_it_speaks_it_hears_and_subtitles(real, visit, shoot):
    page = visit(real)
    reaches(page, "server", "Ready")
    shoot(page, "speak-idle")
    speak(page, TEXT)
    expect(page.locator("#spoken .said").nth(3)).to_have_text("ready.")
    shoot(page, "speak-speaking")
    reaches(page, "speak", "Finished")
    wav = downloaded(page, "Download WAV")

    page.get_by_role("link", name="Listen").click()
    choose_file(page, wav)
    reaches(page, "listen", "Finished")
    shoot(page, "listen-file")
    subtitles = downloaded(page, "Download SRT subtitles").read_text()
    assert jiwer.wer(words(TEXT), words(subtitles)) < 0.25  # each call draws its own seed
    assert re.match(r"1\n00:00:00,\d{3} --> 00:00:0\d,\d{3}\n\w", subtitles)


def test_it_hears_the_microphone(real, visit, shoot):
    said = real.client.recognize(speech(0.5), pcm_config()).text
    assert len(said.split()) > 5
    page = visit(real, "listen", permissions=["microphone"], color_scheme="dark")
    shoot(page, "listen-idle")
    button(page, "Record").click()
    # The file plays in a loop, so a word that a busy machine drops comes round again.
    expect(page.locator("#transcript .final", has_text=said.strip(".")).first).to_be_visible()
    button(page, "Stop").click()
    reaches(page, "listen", "Finished")
    expect(page.locator("#listen-view .waterfall")).to_contain_text("decode")
    shoot(page, "listen-microphone")
    page.get_by_role("link", name="Status").click()
    page.locator("#status-calls button").first.click()
    expect(page.locator("#status-profile")).to_contain_text("whisper")
    shoot(page, "status")
