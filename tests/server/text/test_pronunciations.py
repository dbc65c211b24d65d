import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_server.text.pronunciations import Pronunciations
from antiphon_server.text.segmenter import Segmenter

TABLE = Pronunciations(
    {
        "Xarelto": "zah-REL-toe",
        "OpenAI": "open-AI",
        "can": "kan",
        "5": "five",
        "New York": "noo york",
        "New York Times": "the paper",
        " Yahoo!  Japan ": "ya-hoo ja-pan",
        ".NET": "dot net",
        "C#": "see sharp",
        "café": "caffay",
        "O'Neil": "oh neel",
        "重庆": "崇庆",
        "kan": "never",
        "Inc.": "ink",
    }
)


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("XARELTO, _xarelto_ and Xarelto’s", "zah-rel-toe, _zah-rel-toe_ and zah-rel-toe’s"),
        ("l'Xarelto OpenAI", "l'zah-rel-toe open-AI"),
        ("can, can't, cannot, scan", "kan, can't, cannot, scan"),
        ("5, 4.5, 5,000, 55 and 5.", "five, 4.5, 5,000, 55 and five."),
        ("new\r\nyork times, New York Tim, New Yorker", "the paper, noo york Tim, New Yorker"),
        (".NET on example.net, C# and C#6", "dot net on example.net, see sharp and C#6"),
        ("CAFE\u0301 O’Neil Ｘａｒｅｌｔｏ", "caffay oh neel zah-rel-toe"),
        ("Acme Inc. bought Ajax Inc. ", "Acme ink bought Ajax ink. "),
        ('"Ajax Inc."', '"Ajax ink."'),
        ("在重庆用Xarelto片", "在崇庆用zah-rel-toe片"),
    ],
)
def test_whole_words_match_however_they_are_typed(written, spoken):
    assert TABLE.respell(written).spoken == spoken


def respelled(fragments, max_characters, table=TABLE):
    segmenter = Segmenter(max_characters, table)
    texts = [text for fragment in fragments for text in segmenter.push(fragment)]
    return [piece for text in texts + segmenter.flush() for piece in segmenter.respelled(text)]


def test_no_cut_falls_inside_a_phrase():
    pieces = respelled("Ask Yahoo! Japan. They went to New York Times Square.", 26)
    assert [piece.spoken for piece in pieces] == [
        "Ask ya-hoo ja-pan. ",
        "They went to ",
        "the paper Square.",
    ]


def test_a_keys_own_mark_ends_a_sentence_unless_a_small_letter_follows():
    text, table = "Yahoo! is big. Ask Yahoo! It knows.", Pronunciations({"Yahoo!": "yahoo"})
    for fragments in [text], text:
        spoken = [piece.spoken for piece in respelled(fragments, 99, table)]
        assert spoken == ["yahoo is big. ", "Ask yahoo! ", "It knows."]


def test_a_respelling_that_is_longer_than_a_segment_stays_whole():
    pieces = respelled(["a b a"], 5, Pronunciations({"a": "far-too-long"}))
    assert [(p.written, p.spoken) for p in pieces if "a" in p.written] == [
        ("a", "far-too-long")
    ] * 2


WORDS = ["Xarelto", "New ", "York", " Times", "Yahoo! ", "Japan", "5", ". ", " ", "C#", "'s", "Go"]
WORDS += ["Inc. ", "is"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=30).map("".join), st.integers(30, 60))
def test_segments_keep_their_limit_and_their_text_however_it_arrives(text, limit):
    pieces = respelled([text], limit)
    assert pieces == respelled(text, limit)
    assert "".join(piece.written for piece in pieces) == text
    assert all(0 < len(piece.spoken) <= limit for piece in pieces)
    assert all(p.written_position(len(p.spoken)) == len(p.written) for p in pieces)
