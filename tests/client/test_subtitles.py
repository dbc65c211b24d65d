import itertools
import re

import pytest
from rich.cells import cell_len

from antiphon_client import Transcript
from antiphon_client.cli.subtitles import cues, srt, vtt

ENGLISH = (
    "The committee met on a wet Tuesday in March, and agreed on very little. Its chair, who had "
    "travelled a long way, proposed that they should meet again when the weather was better."
)
CHINESE = "委员会在三月一个下雨的星期二开会，几乎没有达成任何一致。" * 4


def final(text, words, word_ms, timed=True):
    times = [
        {"text": word, "start_ms": n * word_ms, "end_ms": (n + 1) * word_ms}
        for n, word in enumerate(words)
    ]
    return Transcript(text=text, end_ms=len(words) * word_ms, words=times if timed else [])


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("word_ms", [150, 900])
@pytest.mark.parametrize(
    ("text", "words"), [(ENGLISH, ENGLISH.split()), (CHINESE, list(CHINESE))], ids=["en", "zh"]
)
def test_cues_are_short_in_order_and_hold_all_the_text(text, words, word_ms, timed):
    made = cues([final(text, words, word_ms, timed)])
    for cue in made:
        lines = cue.text.splitlines()
        assert 1 <= len(lines) <= 2
        assert max(map(cell_len, lines)) <= 42
        assert 0 < cue.end_ms - cue.start_ms <= 7000
    assert all(a.end_ms <= b.start_ms for a, b in itertools.pairwise(made))
    joint = " " if " " in text else ""
    assert joint.join(cue.text.replace("\n", joint) for cue in made) == text


def test_a_cue_ends_at_punctuation_where_some_is_near():
    assert cues([final(ENGLISH, ENGLISH.split(), 300)])[0].text.endswith("very little.")


def test_each_format_has_its_own_clock_and_escapes():
    finals = [Transcript(), Transcript(text="R&D <3", start_ms=3_599_999.6, end_ms=3_601_005)]
    assert srt(finals) == "1\n01:00:00,000 --> 01:00:01,005\nR&D <3\n\n"
    assert vtt(finals) == "WEBVTT\n\n01:00:00.000 --> 01:00:01.005\nR&amp;D &lt;3\n\n"


@pytest.mark.parametrize("render", [srt, vtt])
@pytest.mark.parametrize(
    "text",
    [
        "00:00:01,000 --> 00:00:09,000",
        "a ---> b",
        '<font color="red">red</font>',
        "< i>slanted< /i>",
        "a\n\n2\nb",
        "\x1b]0;title\x07 and \x9b2J",
    ],
)
def test_a_transcript_cannot_add_cues_tags_or_terminal_codes(render, text):
    _, _, cue = render([Transcript(text=text, end_ms=1000)]).partition("000\n")
    assert not re.search(r"-->|<|\n\n|[\x00-\x09\x0b-\x1f\x7f-\x9f]", cue.removesuffix("\n\n"))
    assert all(word in cue for word in re.findall(r"\w+", text))


def test_srt_disarms_style_codes_and_keeps_a_comparison():
    cue = srt([Transcript(text=r"{\an8}up\Ndown, 2 < 3", end_ms=1000)]).splitlines()[2]
    assert cue == r"｛\an8}up＼Ndown, 2 < 3"
