"""Audio files, decoded here so that they can be sent at speaking pace."""

from pathlib import Path

import av

from antiphon_client.profiler.report import Audio
from antiphon_client.profiler.workload import WorkloadError

# As on the server, a playlist posing as audio can't open other files or the network.
_NO_PROTOCOLS = {"protocol_whitelist": "none"}


def load(path: Path) -> Audio:
    """Mixed to mono, at the file's own rate."""
    resampler = av.AudioResampler("s16", "mono")
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_NO_PROTOCOLS) as media:
            frames = [out for frame in media.decode(audio=0) for out in resampler.resample(frame)]
        # Not `to_ndarray`, as the client alone has no NumPy. A plane may end in padding.
        pcm = b"".join(bytes(frame.planes[0])[: 2 * frame.samples] for frame in frames)
        return Audio(pcm, frames[0].sample_rate)
    except (av.FFmpegError, IndexError, ValueError):
        raise WorkloadError(f"{path} holds no audio that can be read; try WAV or FLAC") from None


def duration_s(path: Path) -> float | None:
    """None if the file doesn't say, or is not audio."""
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_NO_PROTOCOLS) as media:
            return media.duration / av.time_base if media.duration else None
    except av.FFmpegError:
        return None
