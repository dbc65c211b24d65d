"""Writes the signs of a cleaned text as words. A language is a bare code here, such as `en`."""

from functools import cache

from antiphon_workers.text.rewriting import SINGLE_SPACES, Match, Replacement, Rule, table
from antiphon_workers.text.sign_names import name

_UNSPACED = ("zh", "cmn", "yue", "ja")
_NUMBER = r"\d{1,15}(?:[.,]\d{1,15}){0,4}"
_AMOUNT = r"[-−(]?\p{Sc}?\.?\d"
"""How an amount begins."""
_LEFT = r"(?:[\d)%²³]|\d ?\p{Sc}|(?<![\w'’])[a-zA-Z])"
_RIGHT = rf"(?:{_AMOUNT}|\(|[a-zA-Z]\b)"
_TERM = r"(?:[\d\p{Sc}%() +*×÷/^−–-]|[.,](?=\d))"
_OPENS_SUM = r"(?:[\d)] ?[×÷]|[\d)] \+|\b[Ww]hat(?: is|'s) )"
_KEY_VERB = r"(?i:\b(?:press|dial|hit|enter|tap|push)(?:es|ed|ing)?) "


def _words(sign: str, language: str) -> str:
    return name(sign, language) if language in _UNSPACED else f" {name(sign, language)} "


def _size(amount: str) -> float:
    return float("".join(filter(str.isdigit, amount.partition(".")[0])))


def _scientific(found: Match) -> str:
    return f"{found[1][:-1]}×10^{found[2] or ''}"


_TIDY = SINGLE_SPACES + table((r"(?<=\p{L}) (?=[,.;:!?](?!\w))", ""))


@cache
def operators(language: str) -> tuple[Rule, ...]:
    """Comparisons, arithmetic and keys: the signs that a voice may take for punctuation."""

    def say(sign: str) -> str:
        return _words(sign, language)

    def dash(found: Match) -> str:
        return found["low"] + say("–" if _size(found["low"]) < _size(found["high"]) else "−")

    def subtraction(found: Match) -> str:
        first, *rest = map(int, found[0].split(" - "))
        return found[0].replace("-", "−") if first > sum(rest) else found[0]

    powers = {"zh": r"的\1次方", "cmn": r"的\1次方", "ja": r"の\1乗"}
    rules = table(
        (r"<=|=<|< ?or ?=|</=", "≤"),
        (r">=|> ?or ?=|>/=", "≥"),
        (r"!==?|=/=|(?<=\w ?)<>(?= ?\w)", "≠"),
        (r"\+/?[-−](?= ?\p{Sc}?\.?\d)|\+/[-−]", "±"),
        (r"~=", "≈"),
        (r"==", "="),
        (r"(?<=\w ?)-=", "−="),
        (r"[✓✗](?= ?\w)", r"\g<0>,"),
        (r"(?<![\w.-])(\d++(?:e|\.\d++[eE]))(?:\+|(-))(?=\d{1,3}\b(?!-))", _scientific),
        (r"(?<=\d)[-–](?=[<≤]\d|[-−]\d(?<=(?<![\w-])[-−][\d.]+[-–][-−]\d))", say("–") + " "),
        # A minus that is set apart from its amount, follows it as on a statement, or is an offset.
        (r"(?<=: )[-–] (?=\p{Sc}\d|\d[\d.,]*+ ?[\p{Sc}%°])(?!.* [-–] )", "-"),
        (r"(?<![\w-])(\p{Sc}\d[\d,]*+\.\d\d)-(?=[.,;](?!\d)|$)", r"-\1"),
        (r"(?<=\b(?:UTC|GMT))[-–](?=\d)", "−"),
        # A path through menus: "Settings > Privacy > Camera".
        (r"(?<=\p{L}{2}) >(?= \p{Lu}\p{Ll}[\p{L} &-]{0,30} > \p{Lu})", " →"),
        (r"(?<=→ [\p{L} &-]{2,30}) >(?= \p{Lu}\p{Ll})", " →"),
        (rf"(?<=\d(?: ?[\p{{L}}%]{{1,3}})?) ?→ ?(?={_AMOUNT})", say("–")),
        (r" ?→ ?", ", "),
        # Keys. "*123*1#" is dialled, and "4*5" is multiplied.
        (
            r"(?<![\w*#])[*#][\d*#]{1,30}#|(?<![\w*#])\d{1,15}\*[\d*]{1,30}#"
            r"|(?<![\w*)])(?<![\d)%] )\*\d{1,4}\b(?![.,]\d)"
            rf"|(?<={_KEY_VERB})(?:#|\*\*)\d{{1,4}}\b",
            lambda found: " ".join(say(key) if key in "*#" else key for key in found[0]),
        ),
        (r"(?<=[*#])号", ""),  # which ends their Chinese names
        (r"\*\*\*", " "),  # hides the start of a number
        (rf"(?<={_LEFT}) ?\*\* ?(?={_RIGHT})", "^"),
        (rf"(?<={_LEFT})(?<!{_KEY_VERB}\d+) ?\* ?(?={_RIGHT})", "×"),
        (r"(?<== ?(?:\w{1,20} \W ){0,4}\w{1,20}) \* (?=\w)", "×"),
        (r"(?<=\w) \* (?=\w{1,20}(?: \W \w{1,20}){0,4} ?=)", "×"),
        (r"(?<=\d \p{L}{1,10}) \* (?=\p{Sc}?\d)(?<!\b(?:or|then|and|press) \* )", "×"),
        (r"(?<=(?<![\p{L}\d])\d{1,9})(?<!\b0)(?: ?[x·] ?)(?=\p{Sc}?\d++(?![a-wyzA-Z]\d))", "×"),
        (r"(?<!\w)#(?=\p{Lu}{0,3}-?\d)|(?<=\w\w)#(?=\d)", "№"),
        (rf"(?<![\w#])(?<!{_KEY_VERB})#(?= \d)", "№"),
        (r"(?<!\b[A-G])#|#(?=\w)", say("#")),  # but not that of "C#"
        # A hyphen is a minus in an equation, and a slash is a division.
        (rf"(?<={_LEFT}) ?[-–] ?(?={_RIGHT}{_TERM}{{0,40}}[=≠≈])", "−"),
        (rf"(?<=[=≠≈]{_TERM}{{0,40}}{_LEFT}) [-–] (?={_RIGHT})", "−"),
        (r"(?<=\p{L} = (?:\w{1,20} ?\W ?){0,4}\w{1,20}) - (?=\w)", "−"),
        (r"(?<=\d[ \p{L}]{2,10}) - (?=\d[^=.,;]{0,20}=)", "−"),
        (rf"(?<=[\d)]) - (?={_TERM}{{0,40}}[\d)](?: \+ | ?[×÷]))", "−"),
        (rf"(?<={_OPENS_SUM}{_TERM}{{0,40}}[\d)]) - (?=\d)", "−"),
        (rf"(?<=[\d)]) / (?={_AMOUNT})(?={_TERM}{{0,40}}[=≠≈?])", "÷"),
        (r"(?<![\d/])([1-9]\d{1,8})/(?=\d{1,9} ?=)", r"\1÷"),
        # A longer run is a subtraction if something is left, unlike "3 - 2 - 1" or a phone number.
        (r"(?<![\w.,:/-]|- )[1-9]\d?\d?(?: - [1-9]\d?\d?){2,}+(?!\w|[.,:/]\d| ?-)", subtraction),
        # Otherwise, between just two amounts, it is a range if they rise.
        (
            rf"(?<![\w.,:/-]|[\d)] [-–] |\w \p{{Lu}}\p{{L}}+ )(?!\d{{3}} - \d{{4}}\b)"
            rf"(?P<low>\p{{Sc}}?{_NUMBER}%?) - "
            rf"(?=(?P<high>\p{{Sc}}?(?!0\d)(?>{_NUMBER}))(?![:/]\d| ?- ?\d| ?[ap]\.?m\b))",
            dash,
        ),
        (r"(?<=\d(?: ?[\p{L}%]{1,2}(?=[~～〜]))?) ?[~～〜](?:(?<! .)| )(?=\p{Sc}?\d)", say("–")),
        (rf"~(?= ?{_AMOUNT})", "≈"),
        (r"(\p{Sc})[-−](?=\.?\d)", r"-\1"),
        (r"(?<![^\s(=<>≤≥≈×÷^−，：\p{Han}\p{Hiragana}]|\d\p{Han})[-–](?=\p{Sc}?\.?\d)", say("-")),
        (r"""(?<=[\[{,;|]|[^\d:]:|[\s%]/|(?<!\S)["'“‘„«])-(?=\p{Sc}?\.?\d)""", say("-")),
        (r"(?<![\w)%] ?)−(?=\d)|(?<=\p{Han})−(?=\d)", say("-")),
        (r"(?<=[\w)]) ?\^ ?(\d+)(?![.,]\d)", powers.get(language, rf"{say('^')}\1")),
        (r"(?<=[\w)]) ?\^ ?(?=[\w(−])", say("^")),
        (r"(?<=\p{L}|\d)\+|\+(?!\d)|(?<=[\d)%] ?)\+", say("+")),  # but not that of "+44"
        (r"[<>≤≥=≠≈−±×÷*№✓✗]", lambda found: say(found[0])),
    )
    return rules + _TIDY


@cache
def remaining(language: str, known: str = "(?!)") -> tuple[Rule, ...]:
    """Every sign that `operators` leaves, for a voice that would drop those it doesn't know.

    `known` is a pattern for the signs that it reads well, which stay.
    """

    def say(sign: str) -> str:
        return _words(sign, language)

    def span(found: Match) -> str:
        rises = _size(found["low"]) < _size(found["high"])
        return found["low"] + say("–") if rises else found[0]

    of = {"zh": "分之", "cmn": "分之", "ja": "分の"}.get(language)
    fraction: Replacement = rf"\2{of}\1" if of else rf"\1{say('÷')}\2"
    rules = table(
        (r"(?<=\d) (?=\d+⁄)", "又" if of == "分之" else "と" if of else say("&")),
        (r"(?<!\d)(\d++)⁄(\d+)", fraction),
        (r"(?<![\d/])([1-9])/([2-9])(?![\d/])" if of else "(?!)", fraction),
        (rf"(?<![\d.,])({_NUMBER})%" if of == "分之" else "(?!)", r"百分之\1"),
        (r"(?<![\d.,:/a-zA-Z-])(?P<low>\d{1,3})[-–](?=(?P<high>[1-9]\d{0,2})(?![\d-]))", span),
        (rf"(?!{known})(\p{{Sc}}) ?({_NUMBER})", r"\2\1"),  # the unit is said after the amount
        (rf"(?!{known})[²³]", lambda found: f"{say('^')}{'²³'.index(found[0]) + 2}"),
        (r"\|", " | "),
        (r"(?<![\w)] ?)/(?!\w)|~", " "),
        (r"⁄", "/"),
        (rf"(?!{known}|\|)[\p{{Sm}}\p{{Sc}}%‰°§¶&@#/]", lambda found: say(found[0])),
    )
    return rules + _TIDY
