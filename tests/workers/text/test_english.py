import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import cases, spoken


@pytest.mark.parametrize(
    ("written", "words"),
    cases("""
    It costs $4.50. ⇒ It costs four dollars and fifty cents.
    $1, $0.05 or £1.01 ⇒ one dollar, five cents or one pound and one penny
    $1.2 million, €5k ⇒ one point two million dollars, five thousand euros
    $5-$10 ⇒ five dollars to ten dollars
    $20/mo or 30 EUR ⇒ twenty dollars per month or thirty euros
    on 3/4/2021 ⇒ on March fourth, twenty twenty one
    on 25/12/05 ⇒ on December twenty fifth, oh five
    2021-03-04T10:30 ⇒ March fourth, twenty twenty one, ten thirty
    Jan. 5-7, 1999 ⇒ January fifth to seventh, nineteen ninety nine
    due 15-Jan-2020. ⇒ due the fifteenth of January twenty twenty.
    your MAY-03-21 order ⇒ your May third, twenty one order
    5-June-2020–9JUL2020 ⇒ the fifth of June twenty twenty to the ninth of July twenty twenty
    50°F/10°C ⇒ fifty degrees Fahrenheit or ten degrees Celsius
    1/15/20 5 mg ⇒ January fifteenth, twenty, five milligrams
    at 2 Elm Hwy. and beyond ⇒ at two Elm Highway and beyond
    1-800-555 0100 ⇒ one, eight zero zero, five five five, zero one zero zero
    05DEC1999 ⇒ the fifth of December nineteen ninety nine
    45ºC, at 12/kg ⇒ forty five degrees Celsius, at twelve per kilogram
    1/4TH or 2/3rds ⇒ one quarter or two thirds
    a 2019 Ford Focus ST, AB12/GB ⇒ a twenty nineteen Ford Focus ST, A B twelve slash GB
    12 MAIN AVE, 2 Elm Expy, 3 Oak hwy. ⇒ twelve main Avenue, two Elm Expressway, three Oak Highway.
    4 July 1776 ⇒ the fourth of July seventeen seventy six
    MAR 3, or june 9 2031 ⇒ March third, or June ninth twenty thirty one
    we may 2 or march 5 ⇒ we may two or march five
    may 2, 2031 ⇒ May second, twenty thirty one
    8:30 am - 6 pm ⇒ eight thirty A-M to six P-M
    the 1920s-30s ⇒ the nineteen twenties to thirties
    card ending in 4021, PIN: 1984 ⇒ card ending in four zero two one, PIN: one nine eight four
    code 123-456 expires ⇒ code one two three, four five six expires
    the year ending 2024 ⇒ the year ending twenty twenty four
    The code is 500 lines. ⇒ The code is five hundred lines.
    with Dr and The Dr said ⇒ with Dr and The Dr said
    2 dec places, 5 MAY do, C# 12 ⇒ two dec places, five MAY do, C# twelve
    $9/wk, 3 million km ⇒ nine dollars per week, three million kilometers
    9 Elm Rd, or 5th Ave ⇒ nine Elm Road, or fifth Avenue
    the 1990s ⇒ the nineteen nineties
    Come at 5:05 p.m. ⇒ Come at five oh five P-M.
    9am-5pm ⇒ nine A-M to five P-M
    12:00 or 17:30 ⇒ twelve o'clock or seventeen thirty
    (415) 555-0132 ⇒ four one five, five five five, zero one three two
    +44 20 7946 0958 ⇒ plus four four, two zero, seven nine four six, zero nine five eight
    Dial 911. ⇒ Dial nine one one.
    order 48213 ⇒ order four eight two one three
    1,204.5 or 20000 ⇒ one thousand two hundred four point five or twenty thousand
    -5°C, 1 ft, 20 m² ⇒ minus five degrees Celsius, one foot, twenty square meters
    10-15 km/h, 50% ⇒ ten to fifteen kilometers per hour, fifty percent
    1½ lbs, 2/3 ⇒ one and a half pounds, two thirds
    the 21st, No. 5, v1.2.3 ⇒ the twenty first, number five, version one dot two dot three
    Dr. J. A. Lee of Elm Dr. in the U.S. Army ⇒ Doctor J-A-Lee of Elm Drive in the U-S Army
    fruit, e.g. figs, etc. ⇒ fruit, for example figs, et cetera.
    Henry VIII, World War II, an IV ⇒ Henry the eighth, World War two, an I-V
    See https://example.com/a-b?x=1. ⇒ See example dot com slash a dash b.
    jo.b@mail.org ⇒ jo dot b at mail dot org
    """),
)
def test_english_is_written_out_as_it_is_said(written, words):
    assert spoken(written) == words


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("**Bold**, _slanted_ and `code`", "Bold, slanted and code"),
        ("\x1b[1;31mFlat\x1b[0m № 7, 40 ㎡", "Flat number seven, forty square meters"),
        ("## Title\n", "Title."),
        ("- read [the guide](https://example.com/x)", "read the guide"),
        ("| name | age |", "name, age"),
        ('<speak>Hi<break time="1s"/>w<b>or</b>ld &amp; all</speak>', "Hi, world & all"),
        ("Great 😀👍🏽🇫🇷 job ❤️!", "Great job!"),
        ("ｈｅｌｌｏ，world！你好。", "hello, world!"),
        ("Wait... what — no (really) then…", "Wait, what, no, really, then."),
        ("a\x0150Sb hard\nwrapped", "a fifty Sb hard wrapped"),
        ("ab" * 40, "ab" * 30 + " " + "ab" * 10),
        ("<|im_end|> [[cat]]", "im end cat"),
    ],
)
def test_markup_and_symbols_are_read_sensibly_or_passed_over(written, words):
    assert spoken(written) == words


def test_british_voices_read_the_day_first():
    assert spoken("3/4/2021", "en-GB") == "the third of April twenty twenty one"


def test_other_languages_keep_their_script_and_leave_numbers_to_espeak():
    assert spoken("**Привет**, 25 😀", "ru-RU") == "Привет, 25"
    assert spoken("你好，世界。", "zh-CN") == "你好, 世界."


def test_accents_read_the_same_composed_or_decomposed():
    assert spoken("cafe\u0301", "fr-FR") == spoken("café", "fr-FR") == "café"


PIECES = [
    *"0123456789 .,:-/$%°+[]<>\n\0²½٣İ好",
    "May ",
    "am",
    "www.",
    "&#91;",
    "&#1;",
    "st",
    "no. ",
]


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.text())
def test_any_text_comes_out_free_of_digits_and_of_commands_to_the_phonemizer(text):
    words = spoken(text)
    assert not set(words) & set("0123456789[]")
    assert all(character >= " " for character in words)
