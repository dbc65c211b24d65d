"""Tags in a call's text, and text that is struck out: what is obeyed, and what is never spoken.

They are settled here, so that every engine treats them alike. An engine gets `say-as` in one form,
and other tags only if they are well formed, for its cleaner to pass over.
"""

import html
from collections.abc import Callable
from typing import NamedTuple

import regex

PASSED_OVER = (
    "the text has tags that were passed over; only SSML's say-as, sub and break are obeyed"
)
BROKEN = "the text has a broken tag, which was passed over; close each tag and its element"
UNKNOWN_KIND = "a say-as tag was passed over; interpret-as must be one of: {}"
BAD_BREAK = 'a break has a time or a strength that is not understood; write time="500ms" or "2s"'
LONG_BREAK = "a break was shortened to the limit of {} ms; send several"
STRUCK_OUT = "text that is struck out was not spoken"

_KINDS = ("digits", "characters", "cardinal", "ordinal", "date", "time", "telephone")
_SYNONYMS = {"spell-out": "characters", "verbatim": "characters", "letters": "characters"}
_SYNONYMS |= {"number": "cardinal", "number_digit": "digits", "phone": "telephone"}
_STRENGTHS_MS = {"none": 0, "x-weak": 100, "weak": 200, "medium": 400, "strong": 700}
_STRENGTHS_MS |= {"x-strong": 1000}
_TIME = regex.compile(r"(?i)\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*(ms|s)\s*")


def _starts(words: tuple[str, ...], shortest: int) -> str:
    """A pattern for what is left of any of `words`, if the text ends inside it."""
    starts = (word[:length] for word in words for length in range(shortest, len(word) + 1))
    return f"(?:{'|'.join(starts)})"


_ONE_WORD = (
    "interpret-as",
    "format",
    "time",
    "strength",
    "rate",
    "pitch",
    "volume",
    "level",
    "name",
)
_KEYS = (*_ONE_WORD, "alias", "src", "alphabet", "ph", "version", "xmlns", "xml:lang", "detail")
_SSML_NAMES = (
    "speak",
    "say-as",
    "sub",
    "break",
    "prosody",
    "emphasis",
    "phoneme",
    "audio",
    "voice",
)
_SSML = rf"(?:(?i:{'|'.join(_SSML_NAMES)})|[a-z]{{2,9}}:[a-z-]++)(?![\w@:/.-]\w|\w)"
_NAME = r"[A-Za-z][\w:-]*+"
# Language models write quotation marks in every way. A value whose mark is never closed ends at
# the tag's end or, failing that, at a space.
_VALUE = "|".join(
    rf"\\?{opens}(?:(?P<value>[^{closes}<>]*+){end}|(?P<value>[^{closes}<>\s]*+))"
    for opens, closes, end in (
        ('["“”]', '"“”', '(?:["“”]|(?=>))'),
        ("['‘’]", "'‘’", "(?:['‘’]|(?=>))"),
    )
)
_ATTRIBUTES = (
    r'(?:[\s,]*+(?P<key>[\w:-]++)\s*+=\s*+(?>(?<=alias=)"(?P<value>[^"<]*+)"(?=\s*+>)'
    rf"|{_VALUE}|(?P<value>(?:[^\s<>/]|/(?!>))*+)))"
)
_FLAG = r"(?:\s++[\w-]++(?!\s*+=))"
_QUOTED = r"\s++[\w:-]++\s*+=\s*+\\?[\"'“‘]"
_WHOLE = (
    rf"<(?:\s*+(?P<closes>/)?\s*+(?P<name>{_SSML}){_ATTRIBUTES}*+{_FLAG}{{0,3}}+"
    rf"|(?P<closes>/)?(?P<name>{_NAME})(?:(?=\s)(?:{_FLAG}{{1,3}}+(?={_QUOTED}))?"
    rf"(?:{_ATTRIBUTES}{_FLAG}{{0,3}}+)++|(?<!\w<\w+)=[^\s<>]++)?)\s*+/?\s*+>"
)
# With no end, only the name or a quoted value tells a tag from "a<b".
_UNENDED = (
    rf"<(?:(?P<closes>/)?(?P<name>{_SSML})|(?P<closes>/)(?P<name>{_NAME})"
    rf"|(?P<name>{_NAME})(?={_QUOTED}))"
    rf"(?:\s++(?!{'|'.join(_ONE_WORD)})(?P<key>[\w:-]++)=\"(?P<value>[^\"<>]*+)\Z|{_ATTRIBUTES})*+"
    rf"(?:\s*+/(?!\w)|\s++{_starts(_KEYS, 1)}\Z)?"
)
_COMMENT = r"<!--.*?-->|<(?:\?xml|!DOCTYPE)[^<>]*+>"
_STRUCK = r"(?<!~)~~(?=[^\s~])(?:[^~\n]|~(?!~)|\n(?!\s*\n))++(?<=\S)~~"
# SSML's `<s>` is a sentence, which is never a bare price, and HTML's strikes out.
_OLD_PRICE = r"<s>(?:\p{Sc} ?[\d.,]++|[\d.,]++ ?\p{Sc})</s>"
_TOKEN = regex.compile(
    rf"(?s)(?P<code>`[^`\n]{{1,200}}+`)|(?P<struck>{_STRUCK}|{_OLD_PRICE})|(?P<comment>{_COMMENT})"
    rf"|(?P<whole>{_WHOLE})|{_UNENDED}|<!--.*|</?{_starts(_SSML_NAMES, 2)}\Z|</\Z"
    rf"|<!\[CDATA\[|(?<=<!\[CDATA\[.*)\]\]>|&lt;/?{_SSML}(?:[^<>&]|&quot;){{0,200}}+&gt;"
)
_WELL_FORMED = regex.compile(
    rf"""</?{_NAME}(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+'))*+\s*+/?>"""
)
_PAIRED = ("say-as", "sub", "del", "strike")

_OPENER = regex.compile(r"<|~~")
_WHOLE_TAG = regex.compile(rf"(?s){_WHOLE}|{_COMMENT}")
_ELEMENT = regex.compile(
    rf"(?is)<\s*+({'|'.join(_PAIRED)})(?![\w-])(?:[^<]|<(?!\s*+/?\s*+\1\b))*+<\s*+/\s*+\1\s*+>|{_STRUCK}"
)
# Enough of a tag's start, and of its last attribute, to know the rest when it comes.
_KEPT_CHARACTERS = 2000


class Held(NamedTuple):
    inside: set[int]
    """The positions at which no segment may end."""
    open_from: int
    """From here on, that depends on text that is yet to come."""
    break_end: int
    """The end of the first `break`, or 0."""


def held(text: str, *, is_full: bool) -> Held:
    """What keeps `text` together. If it `is_full`, an element that fills it can't be waited for."""
    inside: set[int] = set()
    done = 0
    for opener in _OPENER.finditer(text):
        if (start := opener.start()) < done:
            continue
        for pattern in (_ELEMENT, _WHOLE_TAG):
            found = pattern.match(text, start, partial=True)
            if found is None or (found.partial and is_full and not start):
                continue
            if found.partial:
                return Held(inside | set(range(start + 1, len(text) + 1)), start, 0)
            done = found.end()
            inside.update(range(start + 1, done))
            if pattern is _WHOLE_TAG and _is_break(found) and text[start - 1 : start] != "`":
                return Held(inside, len(text), done)
            break
    return Held(inside, len(text), 0)


class Edit(NamedTuple):
    """What an engine gets in place of a stretch of a segment."""

    start: int
    end: int
    spoken: str


class Tagged(NamedTuple):
    edits: list[Edit]
    pause_ms: float
    """The silence that follows the segment."""


class TagReader:
    """Reads a call's segments, in order. A flush or the limit of a segment may cut a tag in two."""

    def __init__(self, notice: Callable[[str], None], max_pause_ms: int) -> None:
        self._notice = notice
        self._max_pause_ms = max_pause_ms
        self._unended = ""

    def clear(self) -> None:
        self._unended = ""

    def read(self, segment: str) -> Tagged:
        edits, pause_ms = [], 0.0
        if rest := self._rest_of_tag(segment):
            edits.append(Edit(0, rest, " "))
        tokens = list(_TOKEN.finditer(segment, rest))
        done = rest
        for index, token in enumerate(tokens):
            if token["code"] or token.start() < done:
                continue
            if closing := _closing(token, tokens[index + 1 :]):
                edits += self._element(token, closing)
                done = closing.end()
            elif token["whole"] and _is_break(token):
                is_last = token.end() == len(segment)
                pause_ms += self._pause_ms(token) if is_last else 0
                is_clause = segment[: token.start()].rstrip()[-1:].isalnum()
                edits.append(Edit(*token.span(), ", " if is_clause else " "))
            else:
                edits.append(Edit(*token.span(), self._passed_over(token)))
        if not self._unended and (opener := segment.rfind("<", rest)) >= 0:
            tail = _WHOLE_TAG.match(segment, opener, partial=True)
            self._unended = segment[opener:] if tail and tail.partial else ""
        return Tagged(edits, pause_ms)

    def _rest_of_tag(self, segment: str) -> int:
        """How much of the segment belongs to a tag that began before it."""
        start, self._unended = self._unended, ""
        found = _WHOLE_TAG.match(start + segment, partial=True) if start else None
        if found and found.partial:
            # Words after a tag that never ends could be its attributes, and are more likely words.
            if not regex.search(r"=|^<!--", start + segment) or not _is_tag(start + segment):
                return 0
            whole = start + segment
            self._unended = whole if len(whole) < _KEPT_CHARACTERS else _shortened(whole)
        if found:
            self._notice(BROKEN)
        return found.end() - len(start) if found else 0

    def _element(self, opening: regex.Match[str], closing: regex.Match[str]) -> list[Edit]:
        name, values = opening["name"].lower(), _values(opening)
        if not (opening["whole"] and closing["whole"]) or opening[0].count('"') % 2:
            self._notice(BROKEN)
        if name in ("del", "strike"):
            self._notice(STRUCK_OUT)
            return [Edit(opening.start(), closing.end(), " ")]
        if name == "sub" and "alias" in values:
            return [Edit(opening.start(), closing.end(), values["alias"] or " ")]
        inner = _TOKEN.finditer(opening.string, opening.end(), closing.start())
        edits = [Edit(*each.span(), self._passed_over(each)) for each in inner if not each["code"]]
        kind = values.get("interpret-as", "").lower()
        if name == "sub" or (kind := _SYNONYMS.get(kind, kind)) not in _KINDS:
            self._notice(PASSED_OVER if name == "sub" else UNKNOWN_KIND.format(", ".join(_KINDS)))
            return [Edit(*opening.span(), ""), *edits, Edit(*closing.span(), "")]
        order = regex.sub(r"\W", "", values.get("format", "")) if kind == "date" else ""
        tag = f'<say-as interpret-as="{kind}"' + (f' format="{order}">' if order else ">")
        text = opening.string[opening.end() : closing.start()]
        text = _TOKEN.sub(lambda each: each["code"] or " ", text)
        return [Edit(opening.start(), closing.end(), f"{tag}{text}</say-as>")]

    def _passed_over(self, token: regex.Match[str]) -> str:
        name = (token["name"] or "").lower()
        if token["struck"]:
            self._notice(STRUCK_OUT)
        elif not (token["whole"] or token["comment"]) or name in _PAIRED:
            self._notice(BROKEN)
        elif token["whole"] and name != "speak" and not (name == "break" and token["closes"]):
            self._notice(PASSED_OVER)
        return token[0] if _WELL_FORMED.fullmatch(token[0]) and name not in _PAIRED else " "

    def _pause_ms(self, tag: regex.Match[str]) -> float:
        values = _values(tag)
        time = _TIME.fullmatch(values.get("time", ""))
        strength = values.get("strength", "medium").lower()
        if not time and ("time" in values or strength not in _STRENGTHS_MS):
            self._notice(BAD_BREAK)
        if not time:
            return min(_STRENGTHS_MS.get(strength, _STRENGTHS_MS["medium"]), self._max_pause_ms)
        pause_ms = float(time[1]) * (1 if time[2].lower() == "ms" else 1000)
        if pause_ms > self._max_pause_ms:
            self._notice(LONG_BREAK.format(self._max_pause_ms))
        return min(pause_ms, self._max_pause_ms)


def _is_break(tag: regex.Match[str]) -> bool:
    return (tag["name"] or "").lower() == "break" and not tag["closes"]


def _is_tag(text: str) -> bool:
    return (found := _TOKEN.match(text)) is not None and len(text) - found.end() < len(
        "interpret-as"
    )


def _shortened(tag: str) -> str:
    """A start that leaves a tag in the same state as this long one does."""
    if tag.startswith("<!--"):
        return "<!--" + tag[-2:]
    return '<a b="' if tag.count('"') % 2 else "<a b='" if tag.count("'") % 2 else "<a b=c"


def _closing(opening: regex.Match[str], later: list[regex.Match[str]]) -> regex.Match[str] | None:
    name = (opening["name"] or "").lower()
    if name not in _PAIRED or opening["closes"]:
        return None
    following = next((each for each in later if (each["name"] or "").lower() == name), None)
    return following if following and following["closes"] else None


def _values(tag: regex.Match[str]) -> dict[str, str]:
    pairs = zip(tag.captures("key"), tag.captures("value"), strict=True)
    return {key.lower(): html.unescape(value).rstrip("\\") for key, value in pairs}
