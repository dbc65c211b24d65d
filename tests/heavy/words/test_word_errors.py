"""Ceilings on word errors. Each is a point or two above what is measured, as processors round
differently."""

import pytest

from tests.support.transcripts import entries, heard, percent_wrong, said

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize(("model", "ceiling"), [("whisper", 7), ("parakeet", 3.5)])
def test_read_clips(transcribe, corpus, model, ceiling):
    pairs = [
        (entry["text"], transcribe(f"speech/{entry['file']}", model, language="en").text)
        for entry in entries(corpus / "speech", kind="read")[::2]
    ]
    assert percent_wrong(pairs) <= ceiling


@pytest.mark.parametrize(("model", "ceiling"), [("whisper", 16.5), ("parakeet", 7.5)])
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
        ("call", "whisper", 17.5),
        ("call", "parakeet", 9),
        ("meeting", "whisper", 29),
        ("meeting", "parakeet", 23),
    ],
)
def test_conversation_on_one_channel(transcribe, corpus, kind, model, ceiling):
    pairs = [
        (said(entry), transcribe(f"conversation/{entry['file']}", model, language="en").text)
        for entry in entries(corpus / "conversation", kind=kind)
    ]
    assert percent_wrong(pairs) <= ceiling
