"""Files with a picture, several tracks or an uneven clock, and what a call would hear of them."""

import io
from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
from av.stream import Disposition

from antiphon_server.media.clock import Clock
from antiphon_server.media.decoding import Input
from antiphon_server.media.pipeline import Order
from tests.server.media.signals import DETECT, collect, joined, pieces, tone

RATE_HZ = 48_000
_PICTURES = {"webm": "libvpx", "ogg": "libvpx", "asf": "wmv2", "mpegts": "mpeg2video"}


@dataclass
class Track:
    codec: str
    parts: list  # each a start in seconds, and either samples or the length of a tone
    hz: int = 440
    default: bool = False


def recording(container, *tracks, picture_s=None, live=False, options=None):
    """With `picture_s`, a video track has four seconds of pictures from that time."""
    file = io.BytesIO()
    with av.open(
        SimpleNamespace(write=file.write) if live else file, "w", container, options
    ) as output:
        streams = [output.add_stream(track.codec, RATE_HZ, layout="mono") for track in tracks]
        for track, stream in zip(tracks, streams, strict=True):
            stream.bit_rate = 64_000
            stream.disposition = Disposition.default if track.default else Disposition(0)
        packets = [] if picture_s is None else _pictures(output, container, picture_s)
        for track, stream in zip(tracks, streams, strict=True):
            packets += _sound(track, stream)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def _pictures(output, container, start_s):
    stream = output.add_stream(_PICTURES.get(container, "mpeg4"), 5, width=16, height=16)
    packets = []
    for number in range(20):
        frame = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), "yuv420p")
        frame.pts, frame.time_base = round(5 * start_s) + number, Fraction(1, 5)
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def _sound(track, stream):
    """The parts are encoded end to end, and their packets are then moved to their times."""
    parts = [tone(track.hz, p, RATE_HZ) if np.isscalar(p) else p for _, p in track.parts]
    frame = av.AudioFrame.from_ndarray(np.concatenate(parts)[None], "flt", "mono")
    frame.sample_rate, frame.pts = RATE_HZ, 0
    packets = stream.encode(frame) + stream.encode(None)
    starts_s = np.cumsum([0, *map(len, parts[:-1])]) / RATE_HZ
    for packet in packets:
        part = max(0, np.searchsorted(starts_s, float(packet.pts * packet.time_base), "right") - 1)
        shift = round((track.parts[part][0] - starts_s[part]) / packet.time_base)
        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
    return packets


@dataclass
class Heard:
    samples: np.ndarray
    rate_hz: int
    clock: Clock
    notices: list

    @property
    def end_s(self):
        return self._time_s(len(self.samples))

    @property
    def onsets_s(self):
        """The times at which sound starts, after any pause of 100 ms."""
        loud = np.flatnonzero(np.abs(self.samples) > 0.2)
        return [self._time_s(at) for at in loud[np.diff(loud, prepend=-1e9) > self.rate_hz / 10]]

    def _time_s(self, position):
        return self.clock.time_ms(position / self.rate_hz * 1000) / 1000


async def hear(data, *, track=None, rate_hz=16_000):
    """Decodes a file whole and as a stream, which must agree."""
    results = []
    for is_whole in (True, False):
        clock, notices, blocks = Clock(), [], []
        with Input(
            DETECT, Order(rate_hz, track=track), clock=clock, notify=notices.append
        ) as decoder:
            if is_whole:
                blocks += await collect(decoder.read(data))
            else:
                for part in pieces(data, 1499):
                    blocks += await collect(decoder.feed(part))
                blocks += await collect(decoder.finish())
        results.append(Heard(joined(blocks)[:, 0], rate_hz, clock, notices))
    whole, streamed = results
    np.testing.assert_array_equal(streamed.samples, whole.samples)
    assert (streamed.end_s, streamed.notices) == (whole.end_s, whole.notices)
    return whole
