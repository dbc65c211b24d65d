"""The clock of a listener who plays each chunk as soon as it can. Pure."""

from dataclasses import dataclass

_CHUNK_S = 2.0
"""The longest chunk: small enough for any client's message limit, and to be cleared promptly."""

_SHORTEST_CHUNK_S = 0.02


@dataclass
class Playback:
    max_lead_s: float | None
    ends_at: float = 0.0
    """When the listener runs out of audio; 0 before it has had any."""

    @property
    def chunk_s(self) -> float:
        """Half of the lead at most, so that the other half is in hand when a chunk is due."""
        if self.max_lead_s is None:
            return _CHUNK_S
        return min(max(self.max_lead_s / 2, _SHORTEST_CHUNK_S), _CHUNK_S)

    def wait_s(self, seconds: float, now: float) -> float:
        """How long a chunk of this length must be held back."""
        if self.max_lead_s is None:
            return 0.0
        return max(self.ends_at + min(seconds - self.max_lead_s, 0) - now, 0.0)

    def play(self, seconds: float, text_at: float, now: float) -> float:
        """Count a chunk as sent, and return the gap before it that was the server's doing.

        Silence is no gap if the text came, at `text_at`, only after the listener had run out.
        """
        gap_s = max(now - self.ends_at, 0.0) if text_at <= self.ends_at else 0.0
        self.ends_at = max(self.ends_at, now) + seconds
        return gap_s

    def stop(self) -> None:
        """The listener drops what it has in hand."""
        self.ends_at = 0.0
