"""Kokoro through gRPC, beside the released graph in process: first audio, and throughput.

python -m benchmarks.kokoro.speed [--rounds N]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from antiphon_client import Client, SynthesisAudio, SynthesisConfig
from benchmarks.report import Row, report, settle
from tests.support import kokoro
from tests.support.harness import serve
from tests.support.scoring import as_floats

_SHORT = "Your table will be ready in about ten minutes."
_LONG = (
    "When the morning train finally pulled into the station, the travellers gathered their bags "
    "and walked toward the old market."
)


class Take(NamedTuple):
    first_audio_s: float
    took_s: float
    least_in_hand_s: float
    """What a listener who began at the first audio had left to play when a later chunk came."""
    audio: np.ndarray


def take(speak: Callable[[], Iterable[np.ndarray]]) -> Take:
    settle()
    started_at = time.perf_counter()
    times, chunks = zip(*((time.perf_counter() - started_at, c) for c in speak()), strict=True)
    played_out = times[0] + np.cumsum([len(chunk) for chunk in chunks]) / kokoro.RATE_HZ
    in_hand = min(played_out[:-1] - times[1:], default=np.inf)
    return Take(times[0], times[-1], in_hand, np.concatenate(chunks))


def through_grpc(client: Client, text: str, decode: str) -> Iterator[np.ndarray]:
    with client.stream_synthesize(text, SynthesisConfig(options={"decode": decode})) as stream:
        yield from (as_floats(event.data) for event in stream if isinstance(event, SynthesisAudio))


def compare(client: Client, stock: kokoro.Stock, text: str, rounds: int, sooner: int) -> list[Row]:
    """The three take turns, so that drift in the machine falls on all."""
    speakers = [partial(through_grpc, client, text, decode) for decode in ("streamed", "exact")]
    speakers.append(lambda: [stock.speak(text)])
    takes = list(zip(*([take(each) for each in speakers] for _ in range(rounds)), strict=True))
    ours, exact, peer = takes
    seconds = len(peer[0].audio) / kokoro.RATE_HZ
    first, _, peer_first = (statistics.median(t.first_audio_s for t in each) for each in takes)
    *speeds, peer_speed = (seconds / statistics.median(t.took_s for t in each) for each in takes)
    in_hand = min(each.least_in_hand_s for each in ours)
    agreement = kokoro.agreement_db(exact[0].audio, peer[0].audio)
    name = f"A sentence of {seconds:.1f} s:"
    return [
        Row(
            f"{name} first audio",
            f"{first * 1000:.0f} ms ({peer_first / first:.1f} times sooner)",
            f"{peer_first * 1000:.0f} ms",
            f"{sooner} times sooner",
            peer_first / first >= sooner,
        ),
        Row(f"{name} least audio in hand", f"{in_hand * 1000:.0f} ms", "", "above 0", in_hand > 0),
        *(
            Row(
                f"{name} audio seconds a second, {decode}",
                f"{speed:.1f} ({speed / peer_speed:.2f} times)",
                f"{peer_speed:.1f}",
                "1.5 times",
                speed / peer_speed >= 1.5,
            )
            for decode, speed in zip(("streamed", "exact"), speeds, strict=True)
        ),
        Row(f"{name} agreement of exact", f"{agreement:.0f} dB", "", "40 dB", agreement >= 40),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    stock = kokoro.Stock()
    with tempfile.TemporaryDirectory() as folder, serve(kokoro.table(), Path(folder)) as server:
        stock.speak(_SHORT)  # the server warms itself up
        rows = compare(server.client, stock, _LONG, rounds, sooner=6)
        rows += compare(server.client, stock, _SHORT, rounds, sooner=3)
    report(f"Kokoro with {kokoro.VOICES[0]}, medians of {rounds}", rows, peer="The released graph")


if __name__ == "__main__":
    main()
