import json

import pytest

from antiphon_workers.engines.kokoro.phonemes import MOST_SYMBOLS, Phonemizer
from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.spoken import read_aloud

SYMBOLS = "$;:,.!? AIOQTWYᵊabdefhijklmnopstuvwzɑɐɒæɔðʤəɛɜɡɪŋθɹʃʧʊʌʒˈˌːᵻɾ"


@pytest.fixture(scope="module")
def phonemizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("kokoro") / "tokenizer.json"
    path.write_text(json.dumps({"model": {"vocab": {s: n for n, s in enumerate(SYMBOLS)}}}))
    return Phonemizer(path)


def phrases(phonemizer, text, language="en-US"):
    return list(map(str, phonemizer.phrases(read_aloud(text, language), language, Trace())))


@pytest.mark.parametrize(
    ("language", "word", "symbols"),
    [
        ("en-US", "choice", "ʧˈYs"),
        ("en-US", "jail", "ʤˈAl"),
        ("en-US", "house", "hˈWs"),
        ("en-US", "go", "ɡˈO"),
        ("en-GB", "go", "ɡˈQ"),
        ("en-US", "water", "wˈɔTəɹ"),
        ("en-GB", "water", "wˈɔːtə"),
        ("en-US", "bird", "bˈɜɹd"),
        ("en-GB", "square", "skwˈɛː"),
        ("en-US", "apple", "ˈæpᵊl"),
        ("en-US", "button", "bˈʌtn"),
        ("es", "mucho", "mˈuʧo"),
        ("it", "giorno", "ʤˈoɾno"),
    ],
)
def test_phonemes_are_spelt_as_the_model_learnt_them(phonemizer, language, word, symbols):
    assert phrases(phonemizer, word, language) == [symbols]


def test_a_text_past_the_models_length_is_cut_at_clauses_and_loses_nothing(phonemizer):
    clause = "nine hundred and ninety nine thousand"
    pieces = phrases(phonemizer, ", ".join([clause] * 40) + ".")
    assert len(pieces) > 2 and max(map(len, pieces)) <= MOST_SYMBOLS
    assert " ".join(pieces) == ", ".join(phrases(phonemizer, clause) * 40) + "."
    assert all(piece[-1] in ",." for piece in pieces)


def test_a_symbol_that_the_model_lacks_is_counted_and_skipped(phonemizer):
    (phrase,) = phonemizer.phrases(read_aloud("rouge", "fr"), "fr", trace := Trace())
    assert str(phrase) == "ˈuʒ" and trace.take().counts["unknown_phonemes"] == 1
    assert phonemizer.tokens(phrase) == [0, *map(SYMBOLS.index, "ˈuʒ"), 0]


@pytest.mark.parametrize("content", ["", "<html>", "{}", '{"model": {"vocab": {"a": 1}}}'])
def test_another_models_tokenizer_is_refused(tmp_path, content):
    (path := tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(SetupError, match="is not Kokoro's"):
        Phonemizer(path)
