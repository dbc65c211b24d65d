"""Grouping and labels, on made-up voiceprints that are as noisy as the encoder's."""

import asyncio

import numpy as np
import pytest

from antiphon.v1.recognition_pb2 import Speakers, StreamRecognizeResponse, Transcript, Word
from antiphon.worker.v1.worker_pb2 import Phrase
from antiphon_server.calls.speakers import grouping, labels, roster


def voiceprint(person, chance):
    """Two of one person's agree by 0.76, and two people's by 0.46."""
    vector = chance.normal(0, (0.24 / 256) ** 0.5, 256).astype("<f4")
    vector[0] += 0.46**0.5
    vector[1 + person] += 0.3**0.5
    return vector / np.linalg.norm(vector)


def labelled(people, is_file, *, channels=None, notices=None, period=10**9, **speakers):
    """The label of each person's one-word final, and how many were sent before the end."""
    sent = []
    stage = labels.Labels(Speakers(**speakers), {}, is_file, (notices or set()).add)

    async def run():
        for n, person in enumerate(people):
            print_ = voiceprint(person, np.random.default_rng(n % period)).tobytes()
            stage.note([Phrase(utterance=n, words=1, voiceprint=print_, seconds=2)])
            final = Transcript(utterance=n, text="a", is_final=True, start_ms=n, words=[Word()])
            final.channel = channels[n] if channels else 0
            sent.extend(await stage.pass_on(StreamRecognizeResponse(transcript=final)))
        early = len(sent)
        sent.extend((await stage.pass_on(StreamRecognizeResponse(finalized={})))[:-1])
        return early

    early = asyncio.run(run())
    assert all(each.transcript.words[0].speaker == each.transcript.speaker for each in sent)
    return "".join(each.transcript.speaker for each in sent), early


@pytest.mark.parametrize("is_file", [False, True])
def test_letters_go_in_order_of_first_speech(is_file):
    assert labelled([2, 0, 2, 1, 0], is_file) == ("ABACB", 0 if is_file else 5)


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("limit", ["count", "max_count"])
def test_there_are_no_more_labels_than_the_caller_allows(is_file, limit):
    assert set(labelled([0, 1, 2, 3] * 5, is_file, **{limit: 2})[0]) == {"A", "B"}


def test_the_caller_is_told_when_the_limit_is_reached():
    notices = {""}
    assert len(set(labelled([*range(20)] * 2, True, notices=notices)[0])) == 16
    assert "16 speakers were found; any more share their labels" in notices


def test_two_channels_are_never_one_speaker():
    assert labelled([0] * 4, False, channels=[1, 0, 1, 0], count=1)[0] == "ABAB"


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("period", [300, 10], ids=["new words", "the same words again"])
def test_one_speaker_stays_one_for_ten_minutes(is_file, period):
    assert labelled([0] * 300, is_file, period=period)[0] == "A" * 300


def test_a_file_too_long_to_hold_keeps_its_labels_across_sections(monkeypatch):
    monkeypatch.setattr(labels, "_MOST_HELD", 600)
    assert labelled([0, 1, 2, 3] * 170, True) == ("ABCD" * 170, 600)


def test_a_long_call_groups_no_more_voices_at_its_end_than_early_on(monkeypatch):
    sizes = []

    def group(voices, *rest):
        sizes.append(len(voices))
        return grouping.group(voices, *rest)

    monkeypatch.setattr(roster, "group", group)
    assert labelled([0, 1, 2, 3] * 50, False)[0] == "ABCD" * 50
    assert max(sizes[100:]) == max(sizes[:100])
