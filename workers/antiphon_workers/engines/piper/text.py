"""Reduces text as people and language models write it to the words and pauses in it."""

import html
import unicodedata

import regex

from antiphon_workers.text.english import rules as english

_PUNCTUATION = str.maketrans(
    {"。": ". ", "！": "! ", "？": "? ", "，": ", ", "、": ", ", "；": "; ", "：": ": "}
    | {"…": "...", "’": "'", "−": "-", "‑": "-", "⁄": "/", "№": "#"}
)
# Full-width forms, ligatures, "fancy" letters and units in one character. NFKC on the whole text
# would make 10² into 102.
_VARIANT_FORMS = regex.compile(r"[\uff00-\uffef\ufb00-\ufb06\U0001d400-\U0001d7ff\u3380-\u33df℃℉]+")
_TAG = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s<>]+))*\s*/?>"""


def _rules(*rules: tuple[str, str]) -> tuple[tuple[regex.Pattern[str], str], ...]:
    return tuple((regex.compile(pattern, regex.MULTILINE), new) for pattern, new in rules)


_MARKUP = _rules(
    (r"(?<=\w[^\S\n]*)(?=\n\s*\n|\n\Z)", "."),  # a heading or list item ends like a sentence
    (r"\x1b\[[\d;]*m", ""),  # a terminal's colours
    (rf"<break{_TAG}", ", "),
    (rf"</?(?:b|i|u|em|strong|span){_TAG}", ""),
    (rf"</?[A-Za-z][\w:-]*{_TAG}|<!--.*?-->|<\?xml.*?\?>", " "),
    (r"!?\[([^\[\]]*)\]\([^()\s]*\)", r"\1"),  # a link is read by its label
    (r"^\s*(?:```|~~~)[\w+-]*\.?|^\s*(?:#{1,6}|>+|[-*+•])\s+(?:\[[ x]\])?", " "),
    (r"[-=_:]{3,}", " "),  # rules
    (r"(?<=\d ?)\*(?= ?\d)", "×"),
    (r"\*+|`+|~~", ""),
    (r"(?<=\w)\((e?s)\)", r"\1"),
    (r"\b(?:https?|ftp)://([^\s?#]*[\w/])(?:[?#]\S*[\w/=])?", r"\1"),  # less scheme and query
)
_UNSPOKEN = _rules(
    (r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]", " "),
    # Joiners shape Persian and Indic words. Elsewhere they, like the rest of these, are invisible.
    (r"(?<![\p{L}\p{M}])\u200d|(?![\u200c\u200d])[\p{Cf}\p{Variation_Selector}\p{Me}]", ""),
    # Control characters are commands to espeak. The blocks are arrows, box drawing and dingbats.
    (r"[\p{Cc}\p{Cn}\p{Co}\p{Cs}\u2190-\u21ff\u2500-\u27bf•\ufffd]", " "),
    (r"\s+", " "),
    (r"\p{L}{60}(?=\p{L})", r"\g<0> "),  # espeak drops the end of a very long word
)
_PAUSES = _rules(
    (r"\.(?: ?\.)+(?=\W*\Z)", "."),
    # espeak would run the words on either side of these together, or pass without a pause.
    (r"\.(?: ?\.)+|—|(?<!\S)[-–]+(?!\S)|--|(?<!\w)\(|\)(?= \w)|(?<=\s)\|(?=\s)", ", "),
    (r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}\"<>|_^\\]", " "),
    (r"\s+", " "),
    (r" (?=[,.;:!?](?!\w))", ""),
    (r"[,;:]+(?=[,.;:!?])|(?<=[.!?])[,.]+|\A[\s,.;:!?]+(?!\w)", ""),
)
# espeak would say "Chinese letter" for each of these, or spell them out by name.
_IDEOGRAPHS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]+")
_NOT_ENGLISH = regex.compile(r"(?:(?![\p{Latin}\p{Greek}µ])[\p{L}\p{Nd}](?<![0-9])\p{M}*)+")


def speakable(text: str, language: str) -> str:
    """What a voice of `language`, such as `en-US`, should say for `text`. It may be nothing."""
    family = language.partition("-")[0]
    text = unicodedata.normalize("NFC", text).translate(_PUNCTUATION)
    text = _VARIANT_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _apply(_UNSPOKEN, html.unescape(_apply(_MARKUP, text)))
    if family == "en":
        text = english.spoken(
            _NOT_ENGLISH.sub(" ", text), day_first=language not in ("en", "en-US")
        )
    elif family not in ("zh", "cmn", "yue", "ja"):
        text = _IDEOGRAPHS.sub(" ", text)
    text = _apply(_PAUSES, text).strip()
    return text if any(character.isalnum() for character in text) else ""


def _apply(rules: tuple[tuple[regex.Pattern[str], str], ...], text: str) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text
