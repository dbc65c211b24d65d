"""A segment's text as the model should see it, and how many tokens it can need."""

import re
import unicodedata

_TAG = re.compile(r"</?[A-Za-z][\w:-]*(?:\s+[\w:-]+=(?:\"[^\"]*\"|'[^']*'))*\s*/?>")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")
# A star between digits or spaces is arithmetic, and a hash before a digit is "number".
_MARKDOWN = re.compile(r"`+|~~|\*+(?=[^\W\d])|(?<=[^\s\d])\*+|\*\*+|^\s*(?:#+|[>*-])\s", re.M)
_PICTURES = re.compile("[\u2600-\u27bf\u2b00-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]")

# At 50 tokens a second: 5 s for the voice and pauses, then about three times an ordinary pace.
# A Chinese character is three bytes, and a digit may stand for a word such as "seventy".
_BASE_TOKENS = 250
_TOKENS_PER_BYTE = 10
_EXTRA_TOKENS_PER_DIGIT = 30


def speakable(text: str) -> str:
    """The text without SSML tags, Markdown marks and emoji; empty if there is nothing to say."""
    text = _PICTURES.sub(" ", _TAG.sub(" ", _LINK.sub(r"\1", text)))
    text = " ".join(unicodedata.normalize("NFC", _MARKDOWN.sub("", text)).split())
    return text if any(character.isalnum() for character in text) else ""


def token_budget(text: str) -> int:
    """A model that hasn't stopped after this many tokens is not going to."""
    digits = sum(character.isdigit() for character in text)
    return _BASE_TOKENS + _TOKENS_PER_BYTE * len(text.encode()) + _EXTRA_TOKENS_PER_DIGIT * digits
