"""What decoders may take."""

EACH_BYTES = 5 << 20
"""A decoder's own allowance of memory, which a live stream stays within."""

GROWTH_BYTES = 512 << 20
"""How far decoders may pass their allowances, alone or together.

FFmpeg takes 450 MiB for a moment, to open an M4A file of 30 hours.
"""

SHARED_BYTES = GROWTH_BYTES + (64 << 20)
"""All that decoders take besides their allowances: that growth, and the fork server."""

SILENCE_S = 10.0
"""A decoder speaks after each 64 KiB of input or second of audio. One this slow is stuck."""

START_S = 60.0
"""For the fork server to load FFmpeg, on a host that may be busy with loading models."""
