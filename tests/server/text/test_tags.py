"""SSML is obeyed or passed over, however the text is cut, and no part of a tag is spoken."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_server.text import tags
from antiphon_server.text.pronunciations import Pronunciations
from antiphon_server.text.segmenter import Segmenter
from tests.support.reading import said, segments, spoken


def script(messages, limit=300, pronunciations=None):
    """What an engine is given, the pauses in ms, and the notices. A message of None is a flush."""
    notices = set()
    segmenter = Segmenter(limit, Pronunciations(pronunciations or {}))
    reader, items, written = tags.TagReader(notices.add, 10_000), [], ""
    for message in [*messages, None]:
        for segment in segmenter.flush() if message is None else segmenter.push(message):
            edits, pause_ms = reader.read(segment)
            pieces = list(segmenter.respelled(segment, edits))
            written += "".join(piece.written for piece in pieces)
            items += [" ".join(piece.spoken.split()) for piece in pieces] + [pause_ms] * bool(
                pause_ms
            )
    assert written == "".join(filter(None, messages))
    return items, notices


@pytest.mark.parametrize(
    ("text", "items", "notices"),
    [
        ('Wait<break time="1.5s"/>now', ["Wait,", 1500, "now"], []),
        ("Go. <break/><break strength='weak' /> On", ["Go.", "", 400, "", 200, "On"], []),
        ("a < break time=“20 ms”>b", ["a ,", 20, "b"], []),
        ('a<break time="soon"/>', ["a,", 400], [tags.BAD_BREAK]),
        ('a<break time="99s"/>', ["a,", 10_000], [tags.LONG_BREAK.format(10_000)]),
        ('<sub alias="A. &amp; B.">A. B. C</sub> left.', ["A. & B. left."], []),
        ("<speak>Use `<break/>`.</speak>", ["<speak>Use `<break/>`.</speak>"], []),
        ("Was ~~$5. Yes.~~ $4. Go", ["Was $4.", "Go"], [tags.STRUCK_OUT]),
        (
            "<SAY-AS interpret-as='spell-out' detail=2>Hi. Yo</say-as>",
            ['<say-as interpret-as="characters">Hi. Yo</say-as>'],
            [],
        ),
    ],
)
def test_tags_are_obeyed_however_the_text_is_cut(text, items, notices):
    assert script([text]) == script(text) == (items, set(notices))


@pytest.mark.parametrize(
    ("text", "words", "notice"),
    [
        ('Say <say-as interpret-as="digits"12</say-as>.', "Say one two.", tags.BROKEN),
        ('Say <say-as interpret-as="digits>12</say-as>.', "Say one two.", tags.BROKEN),
        ('Say <say-as interpret-as="digits">12. Bye.', "Say twelve. Bye.", tags.BROKEN),
        ('Wait <break time="500ms" and go', "Wait and go", tags.BROKEN),
        ('Hello <say-as interpret-as="dig', "Hello", tags.BROKEN),
        ("Hello <bre", "Hello", tags.BROKEN),
        ("Hello </say-as there", "Hello there", tags.BROKEN),
        ('<prosody rate="slow">Hi</prosody> <pitch=-.3>there', "Hi there", tags.PASSED_OVER),
        ('<input disabled type="x. Y"> Hi', "Hi", tags.PASSED_OVER),
        ('<say-as interpret-as="money">$5</say-as>', "five dollars", "interpret-as must be"),
    ],
)
def test_a_broken_or_unknown_tag_is_never_spoken_and_gets_a_notice(text, words, notice):
    notices = []
    segments(text, notices.append)
    assert said(text) == words
    assert notices and all(notice in each for each in notices)


def test_comparisons_and_addresses_are_no_tags():
    text = "if a<b and c>d, x <5, mail <jo@example.com> or <sub@example.com>"
    assert script([text]) == ([text], set())


def words(items):
    return " ".join(filter(None, (spoken(item) for item in items if isinstance(item, str))))


def test_a_flush_inside_a_tag_has_none_of_it_spoken():
    tag = '<prosody rate="x-slow" pitch="high">'
    for cut in range(3, len(tag)):
        items, notices = script([f"One {tag[:cut]}", None, f"{tag[cut:]}two"])
        assert words(items) == "One two" and tags.BROKEN in notices, tag[:cut]


def test_words_after_a_tag_that_never_ends_are_spoken():
    assert (
        words(script(['One <break time="1s"', None, "Two more words."])[0]) == "One Two more words."
    )


@pytest.mark.parametrize("tag", ['<audio src="{}"/>', '<img alt="{}">', "<!-- {} -->"])
def test_a_tag_longer_than_a_segment_is_not_spoken(tag):
    filling = ("abc/def." if "src" in tag else "Abc def. ") * 400
    assert words(script([f"One {tag.format(filling)} two"])[0]) == "One two"


def test_pronunciations_leave_tags_alone():
    text = 'A date <say-as interpret-as="date">3/4</say-as>'
    items, _ = script([text], pronunciations={"date": "day", "as": "az"})
    assert items == [text.replace("A date", "A day")]


PIECES = [
    *'<>/"= .`\n',
    "~~",
    "A",
    "Go. ",
    "break",
    "<break/>",
    '<sub alias="',
    "</sub>",
    "<b>",
    "<!--",
    "-->",
]
PIECES += ['<say-as interpret-as="digits">', "</say-as>", "<del>", "</del>", "12"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(10, 120))
def test_any_jumble_of_tags_gives_the_same_script_whole_or_by_the_character(text, limit):
    assert script([text], limit) == script(text, limit)
