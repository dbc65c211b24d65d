"""Ordered tables of local substitutions, which clean a text and respell phonemes."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import regex

Match: TypeAlias = regex.Match[str]
Replacement: TypeAlias = str | Callable[[Match], str]
"""A template, in which `\\1` is a group, or a function of the match."""
Rule: TypeAlias = tuple[regex.Pattern[str], Replacement]


def table(*rules: tuple[str, Replacement]) -> tuple[Rule, ...]:
    """`^` and `$` match at each line."""
    return tuple((regex.compile(pattern, regex.MULTILINE), new) for pattern, new in rules)


def rewrite(text: str, rules: Iterable[Rule]) -> str:
    """Run each rule over the whole text, in order."""
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text


def any_of(words: Iterable[str]) -> str:
    """A pattern for any of `words`, which prefers the longest."""
    ordered = sorted(words, key=lambda word: (-len(word), word))
    return "(?:" + "|".join(map(regex.escape, ordered)) + ")"


SINGLE_SPACES = table((r"\s{2,}|[^\S ]", " "), (r"\A | \Z", ""))
