import io
import wave
from pathlib import Path

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.heavy.playground.acts import (
    PHONE,
    button,
    choose_file,
    downloaded,
    drop,
    fits_its_screen,
    reaches,
    watch_for,
)
from tests.support.scripted import speech


def as_m4a(wav):
    """With its index at the end, as a phone saves it."""
    with av.open(wav) as source, av.open(made := io.BytesIO(), "w", "mp4") as target:
        stream = target.add_stream("aac", rate=16_000, layout=f"{source.streams[0].channels}c")
        for frame in [*source.decode(), None]:
            target.mux(stream.encode(frame))
    return made.getvalue()


def test_interim_stable_and_final_text_are_told_apart(scripted, visit, recording, shoot):
    page = visit(scripted, "listen", **PHONE)
    interim, stable = (watch_for(page, f"#transcript .{kind}") for kind in ("interim", "stable"))
    page.get_by_label("Play a file aloud").check()
    choose_file(page, recording)
    expect(page.locator("#transcript .final").first).to_be_visible()
    page.locator("#transcript .stable, #transcript .final").nth(1).wait_for()
    shoot(page, "listen-live")
    page.keyboard.press("Escape")
    reaches(page, "listen", "Finished")
    finals = page.locator("#transcript .final").all_text_contents()
    assert interim() and stable()
    assert all(any(final.startswith(start) for final in finals) for start in stable())
    assert page.locator("#transcript .interim, #transcript .stable").count() == 0
    assert fits_its_screen(page)


def test_a_dropped_file_is_heard_even_if_it_cant_be_streamed(scripted, visit, recording):
    page = visit(scripted)
    reaches(page, "server", "Ready")
    drop(page, "talk.wav", recording.read_bytes())
    reaches(page, "listen", "Finished")
    expected = scripted.client.recognize(recording.read_bytes()).transcripts
    assert downloaded(page, "Download the text").read_text().splitlines() == [
        final.text for final in expected
    ]
    vtt = downloaded(page, "Download VTT subtitles")
    with av.open(vtt, format="webvtt") as subtitles:
        starts_ms = [packet.pts for packet in subtitles.demux() if packet.size]
    assert starts_ms == [int(final.start_ms) for final in expected]

    drop(page, "memo.m4a", as_m4a(recording))
    expect(page.locator("#listen-view pre")).to_contain_text("memo.m4a")
    reaches(page, "listen", "Finished")
    expect(page.locator("#transcript .final")).to_have_count(2)


@pytest.mark.parametrize("as_file", [Path.read_bytes, as_m4a], ids=["wav", "m4a"])
def test_separate_channels_are_named(scripted, visit, tmp_path, as_file):
    spoken = np.frombuffer(speech(1.2), "<i2")
    with wave.open(str(call := tmp_path / "call.wav"), "wb") as file:
        file.setparams((2, 2, 16_000, 0, "NONE", ""))
        file.writeframes(np.kron(np.eye(2, dtype="<i2"), spoken[:, None]).tobytes())
    page = visit(scripted, "listen")
    reaches(page, "server", "Ready")
    page.get_by_label("Separate a file's channels").check()
    drop(page, "call", as_file(call))
    expect(page.locator("#transcript .speaker")).to_have_text(["Channel 0", "Channel 1"])
    reaches(page, "listen", "Finished")
    assert "\n[1] word0" in downloaded(page, "Download SRT subtitles").read_text()


def test_a_refused_microphone_silence_and_a_bad_file_are_explained(
    scripted, visit, recording, shoot
):
    page = visit(scripted, "listen")
    notice = page.locator("#listen-notice")
    button(page, "Record").click()
    expect(notice).to_contain_text("The microphone was refused")
    shoot(page, "listen-refused")
    wav = recording.read_bytes()
    drop(page, "silence.wav", wav[:44] + bytes(len(wav) - 44))
    expect(notice).to_contain_text("No speech was heard")
    expect(button(page, "Download SRT subtitles")).to_be_disabled()
    shoot(page, "listen-empty")
    drop(page, "notes.txt", b"These are only words.")
    expect(notice).to_contain_text("That recording can't be read")
