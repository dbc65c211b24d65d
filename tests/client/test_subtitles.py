import itertools
import random
import re

import pytest
from rich.cells import cell_len

from antiphon_client import Transcript
from antiphon_client.transcripts import srt, vtt
from antiphon_client.transcripts import text as as_text
from antiphon_client.transcripts.cues import cues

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
        assert 1000 <= cue.end_ms - cue.start_ms <= 7000
    assert all(a.end_ms <= b.start_ms for a, b in itertools.pairwise(made))
    joint = " " if " " in text else ""
    assert joint.join(cue.text.replace("\n", joint) for cue in made) == text


def test_a_cue_ends_at_punctuation_where_some_is_near():
    assert cues([final(ENGLISH, ENGLISH.split(), 300)])[0].text.endswith("very little.")


def test_each_format_has_its_own_clock_and_escapes():
    finals = [Transcript(), Transcript(text="R&D <3", start_ms=3_599_999.6, end_ms=3_601_005)]
    assert srt(finals) == "1\n01:00:00,000 --> 01:00:01,005\nR&D <3\n\n"
    assert vtt(finals) == "WEBVTT\n\n01:00:00.000 --> 01:00:01.005\nR&amp;D &lt;3\n\n"


@pytest.mark.parametrize("in_name", [False, True])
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
def test_a_transcript_cannot_add_cues_tags_or_terminal_codes(render, text, in_name):
    final = Transcript(text="a", speaker=text) if in_name else Transcript(text=text)
    final.end_ms = 7000
    _, _, cue = render([final]).partition("000\n")
    assert not re.search(r"-->|<|\n\n|[\x00-\x09\x0b-\x1f\x7f-\x9f]", cue.removesuffix("\n\n"))
    assert all(word in cue for word in re.findall(r"\w+", text))


def test_srt_disarms_style_codes_and_keeps_a_comparison():
    cue = srt([Transcript(text=r"{\an8}up\Ndown, 2 < 3", end_ms=1000)]).splitlines()[2]
    assert cue == r"｛\an8}up＼Ndown, 2 < 3"


def said(start_ms, *parts, word_ms=300, channel=0):
    """One final of (speaker, text) parts."""
    pairs = [(speaker, word) for speaker, text in parts for word in text.split()]
    made = Transcript(text=" ".join(text for _, text in parts), channel=channel, start_ms=start_ms)
    for number, (speaker, word) in enumerate(pairs):
        at_ms = start_ms + number * word_ms
        made.words.add(text=word, speaker=speaker, start_ms=at_ms, end_ms=at_ms + word_ms)
    made.end_ms = made.words[-1].end_ms
    return made


def shown(*finals):
    return [(cue.start_ms, cue.end_ms, cue.text) for cue in cues(finals)]


def test_a_second_line_is_more_than_a_stray_word():
    (cue,) = cues([said(0, ("A", "Hello, this is Harper Valley National Bank."))])
    assert cue.text == "A: Hello, this is Harper\nValley National Bank."


def test_a_line_ends_at_punctuation_where_some_is_near():
    (cue,) = cues([said(0, ("Caller", "Tell me what happened, what's all this?"))])
    assert cue.text == "Caller: Tell me what happened,\nwhat's all this?"


@pytest.mark.parametrize(("word", "end_ms"), [("4111111", 19_000), ("****", 19_000), ("So", 7000)])
def test_only_a_number_stays_for_as_long_as_it_is_dictated(word, end_ms):
    assert shown(said(0, ("", word), word_ms=19_000)) == [(0, end_ms, word)]


def test_a_brief_word_stays_on_into_the_silence():
    assert shown(said(500, ("", "Yes."), word_ms=40)) == [(500, 1500, "Yes.")]


def test_fast_speech_stays_until_it_is_read_or_the_next_comes():
    fast = said(0, ("", "We could certainly arrange that for you."), word_ms=150)
    assert shown(fast)[0][1] == 2000
    assert shown(fast, said(1500, ("", "Good.")))[0][1] == 1500


def test_a_quick_answer_shares_a_cue_and_each_line_has_its_name():
    assert shown(said(0, ("Ada", "Ready?"), ("Bo", "Yes, I am."))) == [
        (0, 1250, "Ada: Ready?\nBo: Yes, I am.")
    ]


def test_every_cue_of_a_long_passage_names_its_speaker():
    made = cues([said(0, ("Ada", ENGLISH))])
    assert len(made) > 1 and all(cue.text.startswith("Ada: ") for cue in made)


@pytest.mark.parametrize("seed", range(20))
def test_any_conversation_is_whole_readable_and_near_its_speech(seed):
    chance, finals, at_ms = random.Random(seed), [], 0.0
    for number in range(40):
        count, word_ms = chance.choice([(1, 40), (2, 200), (9, 300), (30, 350)])
        words = " ".join(f"w{number}.{n}" for n in range(count))
        finals.append(said(at_ms, (chance.choice("ABC"), words), word_ms=word_ms))
        at_ms = finals[-1].end_ms + chance.choice([100, 400, 2000])
    made = cues(finals)
    assert all(1000 <= cue.end_ms - cue.start_ms <= 7000 for cue in made)
    assert all(len(cue.text.splitlines()) <= 2 for cue in made)
    assert all(a.end_ms <= b.start_ms for a, b in itertools.pairwise(made))
    spoken = [word for final in finals for word in final.words]
    written = [
        (cue, speaker, word)
        for cue in made
        for speaker, words in re.findall(r"([ABC]): ([^ABC]+)", cue.text)
        for word in words.split()
    ]
    for word, (cue, speaker, spelling) in zip(spoken, written, strict=True):
        assert (word.speaker, word.text) == (speaker, spelling)
        assert cue.start_ms - 2000 < word.start_ms < cue.end_ms


def test_a_dialogue_has_a_line_for_each_time_that_somebody_speaks():
    finals = [
        said(3_599_500, ("Ada", "Hello.")),
        said(3_601_000, ("Ada", "Who is it?"), ("Bo", "Me.")),
        said(3_620_000, ("Bo", "Still there?")),
        Transcript(text="Yes.", speaker="A\x1b\nda", start_ms=3_610_000, channel=1),
    ]
    assert as_text(finals, name_channels=True).splitlines() == [
        "[00:59:59] Ada: Hello. Who is it?",
        "[01:00:01] Bo: Me.",
        r"[01:00:10] A\x1b da: Yes.",
        "[01:00:20] Bo: Still there?",
    ]


def test_a_script_with_no_spaces_gains_none_where_its_speaker_changes():
    final = said(0, ("A", "你 好"), ("B", "再 见"))
    final.text = "你好再见"
    assert as_text([final]) == "[00:00:00] A: 你好\n[00:00:00] B: 再见\n"
