"""What decoders may take."""

EACH_BYTES = 8 << 20
"""A decoder's own allowance of memory, which a live stream or an ordinary file stays within."""

GROWTH_BYTES = 256 << 20
"""How far decoders may pass their allowances, alone or together. It fits 30 hours' M4A index."""

SHARED_BYTES = GROWTH_BYTES + (64 << 20)
"""All that decoders take besides their allowances: that growth, and the fork server."""

SILENCE_S = 10.0
"""A decoder speaks after every 64 KiB of input or 2 s of audio. One that is this slow is stuck."""

START_S = 60.0
"""For the fork server to load FFmpeg, on a host that may be busy with loading models."""
