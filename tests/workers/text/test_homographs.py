import pytest

from antiphon_workers.text.phonemes.espeak import Espeak
from antiphon_workers.text.phonemes.homographs.choice import choose
from antiphon_workers.text.phonemes.homographs.clues import Clues
from antiphon_workers.text.phonemes.homographs.readings import READINGS, is_nearest
from antiphon_workers.text.phonemes.passages import passages
from antiphon_workers.text.spoken import read_aloud


def words(text, language="en-US", voice="en-us", most=240):
    runs = passages(read_aloud(text, language), Espeak(voice), most)
    return [word for passage in runs for word in passage]


def sounds(text, wanted, **settings):
    return [word.phonemes for word in words(text, **settings) if word.text.lower() == wanted]


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        ("Please record your name.", "record", "ɹᵻkˈɔːɹd"),
        ("Please close the account.", "close", "klˈoʊz"),
        ("Use the keypad.", "use", "jˈuːz"),
        ("Excuse me.", "excuse", "ɛkskjˈuːz"),
        ("Yesterday I read your note.", "read", "ɹˈɛd"),
        ("I read it yesterday.", "read", "ɹˈɛd"),
        ("I will read it tomorrow.", "read", "ɹˈiːd"),
        ("Please wind the clock and tear the page out.", "wind", "wˈaɪnd"),
        ("Please wind the clock and tear the page out.", "tear", "tˈɛɹ"),
        ("Record it, and keep the record.", "record", "ɹᵻkˈɔːɹd ɹˈɛkɚd"),
        ("Our records show that she records calls.", "records", "ɹˈɛkɚdz ɹᵻkˈɔːɹdz"),
        ("PLEASE RECORD YOUR NAME", "record", "ɹᵻkˈɔːɹd"),
        ("Please Close Your Account", "close", "klˈoʊz"),
        ("Please re-record your greeting.", "record", "ɹᵻkˈɔːɹd"),
        ('**"Use"** the $5 coupon.', "use", "jˈuːz"),
        ("I used to swim. A key is used to open it.", "used", "jˈuːst jˈuːzd"),
        ("Please re-record and re-use it.", "record", "ɹᵻkˈɔːɹd"),
        ("Don't misuse or abuse it.", "misuse", "mɪsjˈuːz"),
        ('Say "close" or "record".', "close", "klˈoʊz"),
        ('Say "close" or "record".', "record", "ɹᵻkˈɔːɹd"),
        ("Alternate number.", "alternate", "ɔːltˈɜːnət"),
        ("Your driver is close.", "close", "klˈoʊs"),
        ("Refund issued.", "refund", "ɹˈiːfʌnd"),
    ],
)
def test_a_word_gets_the_sound_that_its_sentence_calls_for(text, word, expected):
    assert sounds(text, word) == expected.split()


def test_a_british_voice_gets_british_sounds():
    assert sounds("Record it.", "record", voice="en") == ["ɹɪkˈɔːd"]
    assert sounds("Close it.", "close", voice="en-gb-x-rp") == ["klˈəʊz"]


def test_another_languages_word_is_left_alone():
    assert sounds("Use el teclado.", "use", language="es", voice="es") == ["ˈuse"]


def test_a_cut_between_passages_hides_no_clue():
    assert sounds("Please record it, and keep the record.", "record", most=1) == [
        "ɹᵻkˈɔːɹd",
        "ɹˈɛkɚd",
    ]


@pytest.mark.parametrize("accent", ["en-US", "en-GB"])
def test_every_words_readings_can_be_told_apart(accent):
    for word, readings in READINGS.items():
        each = [reading.sound(accent) for reading in readings]
        assert len(set(each)) == len(each) > 1 and all("ˈ" in sound for sound in each), word
        assert not is_nearest(each[0], each[1], each[:1])


@pytest.mark.parametrize(
    "around", ["", ", ", "-", "and ", "not not ", "A. ", "'", "é 5 ", ", " * 99]
)
def test_any_surroundings_give_a_reading(around):
    assert choose(Clues(around, "Use", around)) in READINGS["use"]


@pytest.mark.parametrize(
    "sound", ["Shh", "Mmm", "hmm", "Mm-hmm", "mm-mm", "psst", "pfft", "brr", "grr", "tsk", "zzz"]
)
def test_an_interjection_is_a_sound_and_never_its_letters_names(sound):
    first, second = words(f"{sound}, yes.")
    assert first.phonemes and not set(first.phonemes) & set("ɛeiɑ")
    assert (first.gap, second.phonemes) == (", ", "jˈɛs")
