"""Where words begin and end, in scripts with spaces and without."""

import re

# Thai, Lao, Tibetan, Myanmar, Khmer, CJK punctuation and kana, Han, full-width forms.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"
# The vowel and tone marks of those scripts, which belong to the letter before them.
_MARKS = (
    "\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb3-\u0ebc\u0ec8-\u0ece\u0f71-\u0fbc\u102b-\u103e"
    "\u17b4-\u17d3\u3099\u309a"
)
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}][{_MARKS}]*|[^\s{_UNSPACED}]+)")
# A word ends after its spaces, or after a dash or an ellipsis that stands for them.
_WRITTEN_WORD = re.compile(
    rf"\s*(?:[{_UNSPACED}][{_MARKS}]*|[^\s{_UNSPACED}]+?"
    rf"(?:(?<=[—…])(?=\w)|(?<=--)(?=\w)|(?<=\.\.\.)(?=\w)|(?![^\s{_UNSPACED}])))\s*|\s+"
)


def is_unspaced(letter: str) -> bool:
    """Whether it belongs to a script that is written without spaces."""
    return re.match(f"[{_UNSPACED}]", letter) is not None


def split_words(text: str) -> list[str]:
    """Words with the space before each. In a script without spaces, each letter is a word."""
    return _WORD.findall(text)


def written_words(text: str) -> list[str]:
    """Words with the space after each. Joined, they are `text`."""
    return _WRITTEN_WORD.findall(text)
