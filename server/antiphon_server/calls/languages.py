"""Matching a caller's name for a language to a model's."""

import functools
from collections.abc import Sequence

from antiphon_server.config import suggestion
from antiphon_server.errors import CallError, Reason


def resolve(given: str, offered: Sequence[str], field: str) -> str:
    """The model's spelling of `en`, `en-US`, `en_us` or `English`; empty stays empty."""
    if (tag := _normal(given)) in ("", "auto"):
        return ""
    if found := _nearest(tag, offered) or _nearest(_codes_by_name().get(tag, ""), offered):
        return found
    raise CallError(
        Reason.UNSUPPORTED_OPTION,
        f"{field}: the model has no language {given[:40]!r}; {suggestion(given[:40], offered)}",
    )


def same(one: str, other: str) -> bool:
    """Whether two tags name one language, whatever their regions."""
    return _normal(one).partition("-")[0] == _normal(other).partition("-")[0]


def _nearest(tag: str, offered: Sequence[str]) -> str | None:
    exact = (language for language in offered if _normal(language) == tag)
    related = (language for language in offered if same(language, tag))
    return next(exact, None) or next(related, None)


def _normal(name: str) -> str:
    return name.strip().lower().replace("_", "-")


@functools.cache
def _codes_by_name() -> dict[str, str]:
    from babel import Locale  # slow to load, and most callers send codes

    names = {name.lower(): _normal(code) for code, name in Locale("en").languages.items()}
    return names | {"mandarin": "zh"}
