"""Pipecat's and LiveKit's NVIDIA plug-ins, unchanged, against the default models."""

import pytest

SENTENCE = "The weather is lovely this morning."
WORDS = "weather is lovely this morning"


def test_pipecat_hears_what_it_spoke_in_every_mode(both, run):
    heard = run("pipecat_nvidia.py", both.address, SENTENCE)
    assert WORDS in heard["streaming"].lower()
    assert WORDS in heard["segmented"].lower()


def test_livekit_hears_what_it_spoke_and_where_it_ended(both, run):
    outcome = run("livekit_nvidia.py", both.address, SENTENCE)
    assert WORDS in outcome["heard"].lower()
    assert outcome["heard_until_s"] == pytest.approx(outcome["spoken_s"], abs=0.7)
    events = [event for event in outcome["events"] if event != "interim_transcript"]
    assert events == ["start_of_speech", "final_transcript", "end_of_speech"]
    assert outcome["voices"] == {"en-US": {"voices": ["piper.en_US-ljspeech-medium"]}}
