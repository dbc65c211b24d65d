"""How loud a channel's talker is. Pure.

The detector judges a sound by its shape, and hardly by its level. But a sound that is as loud as
the talker is probably them, and one far below them is probably not.
"""

import math

REMEMBERED_WINDOWS = 320
"""Ten seconds of speech. A quieter voice that goes on for most of that becomes the talker."""

MIN_WINDOWS = 8

CROSSTALK_DB = 15
"""A channel that is this far below another may only be overhearing it."""

SILENT_DB = -120


def decibels(loudness: float) -> int:
    """Of a window's mean magnitude, relative to full scale."""
    return max(min(round(20 * math.log10(loudness)), 0), SILENT_DB) if loudness > 0 else SILENT_DB


class Talker:
    def __init__(self, levels: bytes = b"") -> None:
        self.levels = levels
        self.level_db = self._vowels_db()

    def spoke(self, level_db: int) -> None:
        """Take a window that was surely speech."""
        self.levels = self.levels[1 - REMEMBERED_WINDOWS :] + bytes([-level_db])
        self.level_db = self._vowels_db()

    def _vowels_db(self) -> int | None:
        """The level that a quarter of their speech reaches."""
        if len(self.levels) < MIN_WINDOWS:
            return None
        return -sorted(self.levels)[len(self.levels) // 4]
