"""Input that has killed a model's workers, remembered so that a retry costs no more restarts."""

import time
import zlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from cachetools import TTLCache

from antiphon.v1.recognition_pb2 import RecognitionConfig
from antiphon.v1.synthesis_pb2 import SynthesisConfig
from antiphon_server.errors import CallError, Reason

REMEMBERED_S = 600
"""Longer than clients go on retrying. It ends since the verdict may be wrong: a failing device
kills workers whatever they are given."""

_MOST = 256

_INCIDENTAL = {"request_id", "priority", "seed", "max_lead_ms"}
"""A retry may change these, and is still the same request."""

Config = TypeVar("Config", SynthesisConfig, RecognitionConfig)


class Fingerprint(NamedTuple):
    """Of a call's settings, and of its input from the start. It holds none of the content."""

    settings: int
    size_bytes: int = 0
    checksum: int = 0

    def extended(self, data: bytes | memoryview) -> "Fingerprint":
        checksum = zlib.crc32(data, self.checksum)
        return Fingerprint(self.settings, self.size_bytes + len(data), checksum)


def fingerprint(config: Config) -> Fingerprint:
    """That of a call which has had no input."""
    essential = type(config)()
    essential.CopyFrom(config)
    for name in _INCIDENTAL.intersection(config.DESCRIPTOR.fields_by_name):
        essential.ClearField(name)  # type: ignore[arg-type]
    return Fingerprint(hash(essential.SerializeToString(deterministic=True)))


class Poisons:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._known: TTLCache[Fingerprint, None] = TTLCache(_MOST, REMEMBERED_S, clock)

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, poison: Fingerprint) -> None:
        if poison.size_bytes:
            self._known[poison] = None

    def clear(self) -> None:
        self._known.clear()

    def has(self, whole: Fingerprint) -> bool:
        return whole in self._known

    def completed_by(self, before: Fingerprint, data: bytes) -> bool:
        """Whether a stream's input has become a known one, however it was cut into messages."""
        return bool(self._known) and any(
            before.extended(memoryview(data)[: known.size_bytes - before.size_bytes]) == known
            for known in list(self._known)
            if known.settings == before.settings
            and 0 < known.size_bytes - before.size_bytes <= len(data)
        )


def remembered() -> CallError:
    message = (
        f"this input killed the model's workers within the last {REMEMBERED_S // 60} minutes; "
        "don't send it again"
    )
    return CallError(Reason.POISON_REQUEST, message)
