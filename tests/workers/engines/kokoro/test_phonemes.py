import json
from dataclasses import replace

import pytest

from antiphon_workers.engines.kokoro.phonemes import MOST_SYMBOLS, Phonemizer
from antiphon_workers.runtime.engine import EngineContext, SetupError
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.spoken import read_aloud

SYMBOLS = "$;:,.!? AIOQTWYᵊabdefhijklmnopstuvwzɑɐɒæɔðʤəɛɜɡɪŋθɹʃʧʊʌʒˈˌːᵻɾ"
LANGUAGES = ["en-US", "en-GB", "es", "fr", "it"]
# In the makers' format. Some sounds are made up, so that espeak-ng can't have given them.
GOLD = {
    "cat": "kˈɪt",
    "pity": "pˈɪɾi",
    "box": "bˈʌks",
    "vote": "vˈʌt",
    "Nice": "nˈis",
    "nice": "nˈIs",
    "iPhone": "ˈIfˌOn",
    "re": "ɹˈA",
    "x-ray": "ˈɛksɹˌA",
    "to": "tu",
    "it": "ɪt",
    "by": {"DEFAULT": "bI", "None": "bˈI"},
    "US": {"DEFAULT": "ˌʌs", "NOUN": None},
    "lead": "lˈid",
    "record": {"DEFAULT": "ɹˈɛkəɹd", "VERB": "ɹəkˈɔɹd"},
    "upload": {"DEFAULT": "ˌʌplˈOd", "NOUN": "ˈʌplˌOd"},
}
SILVER = {"cat": "kˈʊt", "dog": "dˈɪɡ"}


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kokoro")
    vocabulary = {symbol: number for number, symbol in enumerate(SYMBOLS)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    (data := folder / "misaki" / "data").mkdir(parents=True)
    files = {"us_gold": GOLD, "us_silver": SILVER, "gb_gold": {"cat": "kˈɒt"}, "gb_silver": {}}
    for name, entries in files.items():
        (data / f"{name}.json").write_text(json.dumps(entries))
    return EngineContext(folder, {}, {}, 1, folder)


@pytest.fixture(scope="module")
def phonemizer(context):
    """One that started without the dictionary."""
    return Phonemizer(replace(context, absent_parts={"dictionary": "run fetch"}), LANGUAGES)


@pytest.fixture(scope="module")
def learned(context):
    return Phonemizer(replace(context, parts={"dictionary": context}), LANGUAGES)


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


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("Cat, dog, fish.", "kˈɪt, dˈɪɡ, fˈɪʃ."),
        ("pity", "pˈɪTi"),
        ("cats, dog's, boxes, pities", "kˈɪts, dˈɪɡz, bˈʌksᵻz, pˈɪTiz"),
        ("voted, voting, boxed", "vˈʌTᵻd, vˈʌTɪŋ, bˈʌkst"),
        ("iPhone", "ˈIfˌOn"),
        ("nice, Nice", "nˈIs, nˈis"),
        ("x-ray, re-cat", "ˈɛksɹˌA, ɹˌikˈæt"),
        ("the cat, the egg, to it, to go, to.", "ðə kˈɪt, ði ˈɛɡ, tʊ ɪt, tə ɡˈO, tu."),
        ("It, by it, by.", "ˌɪt, bI ɪt, bˈI."),
        ("a cat in the US", "ɐ kˈɪt ɪn ðə jˌuˈɛs"),
        ("code K A 7", "kˈOd kˈA ˈA sˈɛvən"),
        ("Please record the record.", "plˈiz ɹəkˈɔɹd ðə ɹˈɛkəɹd."),
        ("Please upload the upload.", "plˈiz ˌʌplˈOd ði ˈʌplˌOd."),
        ("made of lead", "mˌAd ʌv lˈɛd"),
    ],
)
def test_the_dictionary_comes_first_and_espeak_gives_the_rest(learned, text, symbols):
    assert phrases(learned, text) == [symbols]


def test_each_accent_has_its_own_dictionary_and_other_languages_none(learned):
    assert phrases(learned, "cat dog", "en-GB") == ["kˈɒt dˈɒɡ"]
    assert phrases(learned, "cat", "es") == ["kˈat"]


def test_english_without_the_dictionary_says_how_to_get_it(phonemizer, learned):
    def notices(phonemizer, language):
        list(phonemizer.phrases(read_aloud("no", language), language, trace := Trace()))
        return trace.take().notices

    (notice,) = notices(phonemizer, "en-GB")
    assert notice.endswith("run fetch")
    assert not notices(phonemizer, "es") and not notices(learned, "en-GB")
    assert phrases(phonemizer, "Close it.") == ["klˈOz ɪt."]


@pytest.mark.parametrize("content", ["", "<html>", "[1]", '{"a": 1}', '{"a": {"VERB": "b"}}'])
def test_a_file_that_is_no_dictionary_is_named(context, tmp_path, content):
    (path := tmp_path / "misaki/data/us_silver.json").parent.mkdir(parents=True)
    path.write_text(content)
    with pytest.raises(SetupError, match=r"us_silver\.json is not"):
        Phonemizer(
            replace(context, parts={"dictionary": replace(context, folder=tmp_path)}), ["en-US"]
        )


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
    (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(SetupError, match="is not Kokoro's"):
        Phonemizer(EngineContext(tmp_path, {}, {}, 1, tmp_path), LANGUAGES)
