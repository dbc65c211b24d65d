"""The numbers in the corpus's calls. Those that a recogniser heard right must be written right."""

import re

import pytest

from antiphon.v1.recognition_pb2 import StreamRecognizeResponse
from tests.support.dictation import Dictation
from tests.support.transcripts import heard, scored_words

pytestmark = pytest.mark.timeout(900)

NUMBERS = {
    ("0091a706", 1): ["$134"],
    ("02e41649", 0): ["001", "70023", "70023"],
    ("03a17cc3", 0): ["552", "41912", "$132"],
    ("03a17cc3", 1): ["41912", "$132"],
    ("a7ccc337", 0): ["8:15 a.m."],
    ("eb82ec7b", 1): ["$89"],
}
"""By call and channel. Model-labelled, from the corpus's transcripts."""


def rewritten(finals, channel, **config):
    call = Dictation(timed=False, **config)
    for final in finals:
        call.take(StreamRecognizeResponse(transcript=final))
    return heard(call.end().finals, channel)


@pytest.mark.parametrize("model", ["whisper", "parakeet"])
def test_numbers_that_were_heard_are_written_and_hidden(transcribe, model):
    heard_right = 0
    for (call, channel), numbers in NUMBERS.items():
        name = f"conversation/call-{call}.flac"
        finals = transcribe(name, model, language="en", separate_channels=True).transcripts
        digits = re.sub(r"\D", "", "".join(scored_words(heard(finals, channel))))
        written = rewritten(finals, channel, written_form=True)
        masked = rewritten(finals, channel, written_form=True, mask_numbers=True)
        for number in set(numbers):
            count = min(digits.count(re.sub(r"\D", "", number)), numbers.count(number))
            heard_right += count
            pattern = rf"(?<![\d$]){re.escape(number)}(?!\d)"
            assert len(re.findall(pattern, written)) >= count, written
            assert len(re.findall(pattern, masked)) == count * (not number.isdigit()), masked
    print(f"{model}: {heard_right} of {sum(map(len, NUMBERS.values()))} were heard right")
    assert heard_right >= 9
