"""Replaces written words with their respellings, before any engine sees the text."""

import unicodedata
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
# "can't" and "4.5" are whole words. A possessive's "'s" and a French "l'" are words of their own.
_TOKEN = regex.compile(
    rf"(?V1i)(?:[cdjlmnst]|qu)['’](?=\p{{L}})|['’]s(?!{_LETTER})"
    rf"|{_LETTER}+(?:(?:['’](?!s(?!{_LETTER}))|(?<=\d)[.,](?=\d)){_LETTER}+)*|\s+|\X"
)
# These keep ".NET" from matching in "example.net", and "C#" in "C#5".
_STARTS_WORD = regex.compile(rf"(?V1)(?<!{_LETTER})|(?=[{_UNSPACED}])")
_ENDS_WORD = regex.compile(rf"(?V1)(?!{_LETTER})|(?<=[{_UNSPACED}]\p{{M}}*)")
_CLOSING = regex.compile(r"[\s\p{Pe}\p{Pf}\"'*_]*\Z")
_SAME = str.maketrans("’‐‑", "'--")
# The stressed syllable of "zah-REL-toe", which a voice would spell out.
_STRESSED = regex.compile(
    r"(?=\p{Lu}*[AEIOUY])(?:(?<=\p{Ll}-)\p{Lu}{2,}\b|\b\p{Lu}{2,}(?=-\p{Ll}))"
)


@dataclass(frozen=True)
class Respelled:
    """A text as it was written, and as an engine is given it."""

    written: str
    spoken: str
    replacements: Sequence[tuple[range, range]] = ()
    """The place of each in `written` and in `spoken`."""

    def written_position(self, position: int) -> int | None:
        """Where a position of `spoken` is in `written`; None inside a respelling."""
        shift = 0
        for written, spoken in self.replacements:
            if position <= spoken.start:
                break
            if position < spoken.stop:
                return None
            shift = written.stop - spoken.stop
        return position + shift

    def split(self, position: int) -> tuple["Respelled", "Respelled"]:
        """Cut at a position of `spoken`, or at the end of the respelling that it is inside."""
        while (cut := self.written_position(position)) is None:
            position += 1
        before = [places for places in self.replacements if places[0].start < cut]
        after = [
            (
                range(old.start - cut, old.stop - cut),
                range(new.start - position, new.stop - position),
            )
            for old, new in self.replacements[len(before) :]
        ]
        return (
            Respelled(self.written[:cut], self.spoken[:position], before),
            Respelled(self.written[cut:], self.spoken[position:], after),
        )


class _Tokens:
    """A text's tokens, so that any run of them can be looked up among the keys at once."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = _TOKEN.findall(text)
        keys = list(map(_key, found))
        self.count = len(found)
        self.places = [0, *accumulate(map(len, found))]
        """Where each starts in the text, and where the last ends."""
        self._keys = "".join(keys)
        self._offsets = [0, *accumulate(map(len, keys))]

    def key(self, first: int, stop: int) -> str:
        return self._keys[self._offsets[first] : self._offsets[stop]]

    def starts_word(self, index: int) -> bool:
        return bool(_STARTS_WORD.match(self.text, self.places[index]))


class Pronunciations:
    """Respellings of whole words and phrases, in any letter case. The longest phrase wins."""

    def __init__(self, entries: Mapping[str, str], under: "Pronunciations | None" = None) -> None:
        """`under` supplies what `entries` lack."""
        self._respellings: dict[str, str] = dict(under._respellings) if under else {}
        for written, respelling in entries.items():
            key = "".join(map(_key, _TOKEN.findall(written.strip())))
            self._respellings[key] = _unstressed(" ".join(respelling.split()), written)
        self._keys = sorted(self._respellings)

    def extended(self, entries: Mapping[str, str]) -> "Pronunciations":
        return Pronunciations(entries, self) if entries else self

    def respell(self, text: str) -> Respelled:
        spoken, done, replacements = "", 0, []
        for start, end, respelling in self._matches(text):
            # The mark of a key such as "Inc." may end the sentence too.
            if text[end - 1] in ".!?" and respelling[-1].isalnum() and _CLOSING.match(text, end):
                respelling += text[end - 1]
            spoken += text[done:start]
            done = start
            for written, said in _word_by_word(text[start:end], respelling):
                place = range(len(spoken), len(spoken) + len(said))
                replacements.append((range(done, done + len(written)), place))
                spoken, done = spoken + said, done + len(written)
        return Respelled(text, spoken + text[done:], replacements)

    def inside_phrases(self, text: str) -> set[int]:
        """The positions at which a phrase is under way, judged only by the text before each."""
        inside: set[int] = set()
        tokens, stop = self._tokens(text), 0
        for first in filter(tokens.starts_word, range(tokens.count)):
            # Only what reaches further than the phrases before it is new, so this is linear.
            reached = stop = max(stop, first)
            while stop < tokens.count and self._goes_on(tokens.key(first, stop + 1)):
                stop += 1
            inside.update(range(tokens.places[reached] + 1, tokens.places[stop] + 1))
        return inside

    def ends_in_key(self, text: str) -> bool:
        tokens = self._tokens(text)
        return any(
            tokens.key(first, tokens.count) in self._respellings and tokens.starts_word(first)
            for first in range(tokens.count)
        )

    def _tokens(self, text: str) -> _Tokens:
        return _Tokens(text if self._keys else "")

    def _goes_on(self, key: str) -> bool:
        """Whether it is the beginning of some key, and not the whole of that."""
        later = bisect(self._keys, key)
        return later < len(self._keys) and self._keys[later].startswith(key)

    def _matches(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and respelling of each key that is found, leftmost and then longest."""
        tokens, first = self._tokens(text), 0
        while first < tokens.count:
            stop = self._longest_key(tokens, first) if tokens.starts_word(first) else None
            if stop:
                respelling = self._respellings[tokens.key(first, stop)]
                yield tokens.places[first], tokens.places[stop], respelling
            first = stop or first + 1

    def _longest_key(self, tokens: _Tokens, first: int) -> int | None:
        longest = None
        for stop in range(first + 1, tokens.count + 1):
            key = tokens.key(first, stop)
            if key in self._respellings and _ENDS_WORD.match(tokens.text, tokens.places[stop]):
                longest = stop
            if not self._goes_on(key):
                break
        return longest


@lru_cache(4096)
def _key(token: str) -> str:
    """It ends with a line break, so that one key begins another only by whole tokens."""
    plain = " " if token.isspace() else unicodedata.normalize("NFKC", token).casefold()
    return plain.translate(_SAME) + "\n"


def _unstressed(respelling: str, written: str) -> str:
    """Capitals that the word itself has, like those of "OpenAI", are meant as letters."""
    return _STRESSED.sub(
        lambda found: found[0] if found[0] in written else found[0].lower(), respelling
    )


def _word_by_word(written: str, respelling: str) -> list[tuple[str, str]]:
    """A phrase's words keep their own times if the respelling has as many."""
    before, after = (regex.findall(r"\S+\s*", text) for text in (written, respelling))
    return (
        list(zip(before, after, strict=True))
        if len(before) == len(after)
        else [(written, respelling)]
    )
