from itertools import accumulate

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_server.text import sentences
from antiphon_server.text.segmenter import MAX_CHARACTERS, Segmenter

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

FAMILY = "👨‍👩‍👧"
PIECES = [
    *'..!?…。！।؟,;:"”「」()*#-|と好AI1   \n\r\u00a0',
    *["Dr", "option B", "Mr", "etc", "No", "U.S", "The", "it", "42", "word", ". ", "\r\n"],
    *["e\u0301", FAMILY, "🇫🇷", "‼\ufe0f"],
]
texts = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)


def segments(fragments, max_characters=MAX_CHARACTERS):
    segmenter = Segmenter(max_characters)
    released = [segment for fragment in fragments for segment in segmenter.push(fragment)]
    return released + segmenter.flush()


@pytest.mark.parametrize(
    "marked",
    [
        "Hello there. ¦How are you? ¦Fine! ¦Good.",
        "all in lower case. ¦it still breaks.",
        "Dr. Lee met Mrs. Jones and Prof. Chan on Elm St. in May. ¦They talked.",
        "He lives on Elm Dr. ¦It is quiet.",
        "J. R. R. Tolkien and J. A. Smith wrote. ¦So did I. ¦Then we left.",
        "The U.S. Senate met at 5 p.m. Monday, in the U.S. ¦It rained.",
        "Bring fruit, e.g. Apples, pears, etc. and bread, etc. ¦Mary has wine.",
        "See No. 5 and Fig. 2 of Jan. 3. ¦No. ¦Come in. ¦It is 6 in. wide.",
        "DUE JAN. 15, or sept. 3. ¦ASK JAN. ¦IT IS 0% APR. ¦24 MONTHS TO PAY.",
        "Pi is 3.14159. ¦It costs $4.50. ¦Version 1.2.3 is out.",
        "I don't. ¦Mary does.",
        "Choose option B. ¦Gate 4 is open. ¦Your code is K 7 A. ¦Keep it for John F. Kennedy.",
        "Press *. ¦Weigh >20 kg. ¦Is 5 != 6? ¦Press #.",
        "Visit https://example.com/a.b?c=d!e or www.example.org. ¦Mail a.b@example.com. ¦Bye.",
        "Well... maybe not… or so . . . perhaps... ¦Anyway.",
        'She said, "Go home." ¦"Why?" he asked. ¦(He stayed.) ¦**Done!** ¦Really?! ¦Yes.',
        "Steps: 1. Open it. ¦2. Shut it.\n¦3. Leave\n¦4. Return",
        "# Title\n¦Shopping\n¦- eggs\n¦- milk",
        "A line that is\nhard-wrapped in\n1999 goes on\n\n¦A new paragraph\r\n \r\n¦Another",
        "One.\r\n¦Two.",
        "Wir kommen am 3. Oktober. ¦„Gut.“ ¦Danke.",
        "你好。¦今天好吗？¦很好！¦他说：“走吧。¦快点。”¦圆周率是３．１４。",
        "「はい。」と言った。¦本当！？¦そうです。",
        "यह पहला वाक्य है। ¦डॉ. शर्मा आए॥ ¦ठीक",
        "كيف حالك؟ ¦أنا بخير. ¦یہ جملہ ہے۔ ¦شكرا",
        "... !!! Punctuation alone is no sentence.",
    ],
)
def test_sentences_end_where_a_reader_would_end_them(marked):
    expected = marked.split("¦")
    text = "".join(expected)
    assert segments([text]) == expected
    assert segments(text) == expected


@pytest.mark.parametrize(
    ("sentence", "proof"),
    [
        ("Hello there. ", ""),
        ("It costs $4.50. ", ""),
        ("Ready?\n", ""),
        ("你好。", ""),
        ("好吗？", "好"),
        ("A heading\n\n", ""),
        ('"Why?" ', "H"),
        ("Come at 5 p.m. ", "We "),
    ],
)
def test_a_sentence_is_released_by_the_character_that_proves_it_complete(sentence, proof):
    segmenter = Segmenter()
    text = sentence + proof
    assert segmenter.push(text[:-1]) == []
    assert segmenter.push(text[-1]) == [sentence]


@pytest.mark.parametrize(
    "marked",
    [
        "first of all these; ¦then one, two and more words",
        "first of all of these, ¦then one and two more",
        "first of all of these ¦and then one or",
        "aaaa bbbb cccc dddd eeee ffff ¦Dr. Leeward",
        "一二三四五六七八九十一二三四五六七八九十，¦一二三四五六七八九十一二三四五六",
        "aaaa bbbb cccc dddd eeee ¦weighing > 20 kg",
        "aaaa bbbb cccc dddd eeee ¦20 - 12345678",
        "see ¦" + "x" * 35 + "¦xx",
        FAMILY * 7 + "¦" + FAMILY,
    ],
)
def test_a_long_sentence_is_cut_at_the_best_nearby_boundary(marked):
    assert segments([marked.replace("¦", "")], 35) == marked.split("¦")


def test_flush_returns_whatever_is_buffered_and_clear_drops_it():
    segmenter = Segmenter()
    assert segmenter.flush() == []
    assert segmenter.push(" \n") == []
    assert segmenter.flush() == [" \n"]
    assert segmenter.push("「Never spoken, Dr") == []
    segmenter.clear()
    assert segmenter.push("好。") == ["好。"]
    assert segmenter.flush() == []


def test_a_limit_that_holds_nothing_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        Segmenter(0)


@seeded
@given(texts | st.text(), st.integers(1, 80), st.data())
def test_segments_are_verbatim_bounded_and_independent_of_pushes(text, limit, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    fragments = [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    whole = segments([text], limit)
    assert "".join(whole) == text
    assert all(0 < len(segment) <= limit for segment in whole)
    assert segments(fragments, limit) == whole
    assert segments(text, limit) == whole


@seeded
@given(texts, st.integers(8, 40))
def test_no_cut_falls_inside_a_grapheme(text, limit):
    boundaries = {grapheme.end() for grapheme in regex.finditer(r"\X", text)}
    assert set(accumulate(map(len, segments([text], limit)))) <= boundaries


@seeded
@given(texts, texts)
def test_text_after_a_flush_is_cut_as_if_it_came_first(earlier, later):
    segmenter = Segmenter(40)
    segmenter.push(earlier)
    segmenter.flush()
    assert segmenter.push(later) + segmenter.flush() == segments([later], 40)


@pytest.mark.parametrize("unit", ["word ", "A. ", ".", " ", "\u0301", "Go. "])
def test_the_rules_never_see_more_than_one_segment_of_a_long_text(unit, monkeypatch):
    sizes = []
    first_end = sentences.first_end
    monkeypatch.setattr(
        sentences,
        "first_end",
        lambda text, *rest: sizes.append(len(text)) or first_end(text, *rest),
    )
    released = segments([unit * 5000])
    assert max(sizes) <= MAX_CHARACTERS
    assert len(sizes) <= len(released) + 1


def test_a_no_break_space_hides_no_sentence_end_and_keeps_a_closing_quote():
    sentences = [
        "Dr.\u00a0Lee\u00a0left.\u00a0",
        "He said «\u202fQuoi\u202f?\u202f» to MM.\u00a0Roy.",
    ]
    segmenter = Segmenter()
    assert segmenter.push("".join(sentences)) + segmenter.flush() == sentences
