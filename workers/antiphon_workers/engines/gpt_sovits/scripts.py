"""Which language's front end reads each part of a text. It goes by script."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
# Wide letters and digits, and narrow kana. The front ends want wide punctuation left as it is.
_OTHER_WIDTH = re.compile("[０-９Ａ-Ｚａ-ｚｦ-ﾟ]+")
# The Chinese and Japanese front ends would read 3,000 as two numbers.
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_KANA = "\u3041-\u30fa\u30fc-\u30ff"
_HAN = "\u3005\u4e00-\u9fff"
_LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f"
# English words, with what separates them. Digits stay with the language around them.
_ENGLISH = re.compile(rf"([{_LATIN}](?:[{_LATIN}\s'’,.!?-]*[{_LATIN}])?)")


class UnreadableError(Exception):
    """The model can't read a text. The message says why, and doesn't quote it."""


@dataclass(frozen=True)
class Run:
    language: str
    text: str


def runs(text: str, language: str, voice_language: str, loaded: Sequence[str]) -> list[Run]:
    """Split a text by language. `language` is the caller's, and either language may be empty."""
    text = _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = " ".join(unicodedata.normalize("NFC", _TAG.sub(" ", _THOUSANDS.sub("", text))).split())
    if not re.search(f"[0-9{_LATIN}{_KANA}{_HAN}]", text):
        if letter := next(filter(str.isalpha, text), None):
            script = unicodedata.name(letter, "unknown").split()[0].title()
            raise UnreadableError(f"the model reads {', '.join(loaded)}, and no {script} script")
        return []
    main = _main_language(text, language, voice_language, loaded)
    if main == "en" or (main == "ja" and "en" not in loaded):  # Open JTalk reads Latin letters too
        found = [Run(main, text)]
    else:
        parts = enumerate(_ENGLISH.split(text))
        found = [Run("en" if index % 2 else main, part) for index, part in parts if part.strip()]
    for run in found:
        if run.language not in loaded:
            raise UnreadableError(
                f"the text needs the language {run.language!r}, and the model has only "
                + ", ".join(loaded)
            )
    return found


def _main_language(text: str, language: str, voice_language: str, loaded: Sequence[str]) -> str:
    if re.search(f"[{_KANA}]", text):
        return "ja"
    if re.search(f"[{_HAN}]", text):
        likely = (language, voice_language, *loaded, "zh")
        return next(code for code in likely if code in ("zh", "ja"))
    if not language and "en" in loaded and _ENGLISH.search(text):
        return "en"
    return language or voice_language or loaded[0]
