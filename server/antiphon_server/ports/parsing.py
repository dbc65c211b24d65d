"""Parses callers' messages. Each value costs the event loop time and memory, so they are counted
first: a few megabytes of `[[],[],...]` would take seconds, and hundreds of megabytes."""

from typing import Any

from google.protobuf.message import Message
from pydantic_core import from_json

from antiphon_server.errors import CallError, Reason

MOST_VALUES = 20_000
"""No real request has so many."""

_MOST_FIELDS = 200_000
"""Of protobuf, which is cheaper. A ProfileBatch may repeat its pronunciations for each request."""

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def json_object(data: str | bytes, what: str) -> dict[str, Any]:
    """`what` names it in the `CallError`."""
    try:
        if len(data) > MOST_VALUES:
            data = data.encode() if isinstance(data, str) else data
            if _json_values(data) > MOST_VALUES:
                from_json(data[:MOST_VALUES], allow_partial=True)  # it may be no JSON at all
                raise CallError(Reason.LIMIT_EXCEEDED, f"{what} has over {MOST_VALUES} values")
        parsed = from_json(data)
    except ValueError as error:
        hint = "; is half of a surrogate pair missing?" if "hex escape" in str(error) else ""
        message = f"{what} is not JSON in UTF-8 ({error}){hint}"
        raise CallError(Reason.INVALID_EVENT, message) from None
    if not isinstance(parsed, dict):
        raise CallError(Reason.INVALID_EVENT, f"{what} must be a JSON object")
    return parsed


def _json_values(data: bytes) -> int:
    """At least as many as there are, from the commas and brackets that are outside strings."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    parts = data.split(b'"', 4 * MOST_VALUES + 1)  # a value may have a key
    if len(parts) > 4 * MOST_VALUES + 1:
        return len(parts)
    outside = b"".join(parts[::2])
    return sum(map(outside.count, (b",", b"[", b"{")))


def check_fields(data: bytes, message: type[Message]) -> None:
    """Refuse a protobuf message of too many fields. One that is malformed is left to its parser."""
    if len(data) <= 2 * _MOST_FIELDS:
        return
    left, messages = _MOST_FIELDS, [(memoryview(data), message.DESCRIPTOR)]
    while messages:
        (view, kind), at = messages.pop(), 0
        while at < len(view):
            if (left := left - 1) < 0:
                fault = f"the message has over {_MOST_FIELDS} fields and list entries; send fewer"
                raise CallError(Reason.LIMIT_EXCEEDED, fault)
            tag, at = _varint(view, at)
            if tag & 7 == _VARINT:
                _, at = _varint(view, at)
            elif tag & 7 == _DELIMITED:
                length, at = _varint(view, at)
                field = kind.fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
                if field and field.message_type:
                    messages.append((view[at : at + length], field.message_type))
                at += length
            else:
                at += _FIXED_BYTES.get(tag & 7, 0)


def _varint(view: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(view[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    return value, len(view)
