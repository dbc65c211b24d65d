"""Ceilings on word errors. Each is about a point above what is measured, as processors round
differently."""

import pytest

from tests.support.transcripts import entries, heard, percent_wrong, said

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize(("model", "ceiling"), [("whisper", 8), ("parakeet", 3.5)])
def test_read_clips(transcribe, corpus, model, ceiling):
    pairs = [
        (entry["text"], transcribe(f"speech/{entry['file']}", model, language="en").text)
        for entry in entries(corpus / "speech", kind="read")[::2]
    ]
    assert percent_wrong(pairs) <= ceiling


@pytest.mark.parametrize(("model", "ceiling"), [("whisper", 22), ("parakeet", 10)])
def test_calls_a_channel_at_a_time(transcribe, corpus, model, ceiling):
    pairs = []
    for entry in entries(corpus / "conversation", kind="call"):
        name = f"conversation/{entry['file']}"
        finals = transcribe(name, model, language="en", separate_channels=True).transcripts
        pairs += [(said(entry, channel), heard(finals, channel)) for channel in (0, 1)]
    assert percent_wrong(pairs) <= ceiling


@pytest.mark.parametrize(
    ("kind", "model", "ceiling"),
    [
        ("call", "whisper", 20),
        ("call", "parakeet", 13.5),
        ("meeting", "whisper", 32),
        ("meeting", "parakeet", 28),
    ],
)
def test_conversation_on_one_channel(transcribe, corpus, kind, model, ceiling):
    pairs = [
        (said(entry), transcribe(f"conversation/{entry['file']}", model, language="en").text)
        for entry in entries(corpus / "conversation", kind=kind)
    ]
    assert percent_wrong(pairs) <= ceiling
