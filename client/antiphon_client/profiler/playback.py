"""What a listener would have heard, from when each chunk of audio arrived."""

from collections.abc import Iterable


def playback_gaps_ms(chunks: Iterable[tuple[float, float]], buffer_ms: float) -> list[float]:
    """The length of each silence caused by a late chunk, given `(arrival_ms, duration_ms)` pairs.

    Playback starts `buffer_ms` after the first chunk arrives. When it runs dry it goes on as soon
    as the next chunk comes.
    """
    gaps = []
    dry_at_ms = None
    for arrival_ms, duration_ms in chunks:
        if dry_at_ms is None:
            dry_at_ms = arrival_ms + buffer_ms
        elif arrival_ms > dry_at_ms:
            gaps.append(arrival_ms - dry_at_ms)
            dry_at_ms = arrival_ms
        dry_at_ms += duration_ms
    return gaps
