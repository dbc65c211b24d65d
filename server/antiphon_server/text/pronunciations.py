"""Replaces written words with their respellings, before any engine sees the text."""

import unicodedata
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class _Phrase(NamedTuple):
    """The longest key that is found at `start`. If there is none, `respelling` is empty."""

    start: int
    end: int
    respelling: str
    reach: int
    """The text up to here is the beginning of some key, and not the whole of it."""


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
        for start, end, respelling, _ in self._phrases(text):
            if start < done or not respelling:
                continue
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
        return {at for p in self._phrases(text) for at in range(p.start + 1, p.reach + 1)}

    def ends_in_key(self, text: str) -> bool:
        return any(p.respelling and p.end == len(text) for p in self._phrases(text))

    def _phrases(self, text: str) -> Iterator[_Phrase]:
        tokens = [(t.span(), _key(t[0])) for t in _TOKEN.finditer(text)] if self._keys else []
        for first, ((start, _), _) in enumerate(tokens):
            if not _STARTS_WORD.match(text, start):
                continue
            key, longest, reach = "", (start, ""), start
            for (_, end), token in tokens[first:]:
                key += token
                if key in self._respellings and _ENDS_WORD.match(text, end):
                    longest = end, self._respellings[key]
                later = bisect(self._keys, key)
                if later == len(self._keys) or not self._keys[later].startswith(key):
                    break
                reach = end
            yield _Phrase(start, *longest, reach)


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
