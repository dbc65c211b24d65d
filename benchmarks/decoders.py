"""What decoding in a process of its own costs, against another checkout that takes turns with it.

python -m benchmarks.decoders [--against CHECKOUT] [--seconds N]

The checkout needs its own `.venv`. Both run a scripted engine, which costs next to nothing.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import uvloop

from antiphon_client import AsyncClient, Client, EndReason, RecognitionConfig, Transcript
from antiphon_server.media.encoding import open_encoder
from benchmarks.report import Row, report
from tests.server.media.signals import audio_format, pieces
from tests.support.harness import eventually
from tests.support.scripted import model, speech

FRAME_S = 0.02
SILENCE_MS = 500
STREAMS = 3
FILES = 40
FORMATS = {"Opus": audio_format("OGG_OPUS", 16_000, 1), "PCM": audio_format("PCM_S16LE", 16_000, 1)}


@contextmanager
def serving(python: Path, checkout: Path):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "antiphon.toml")
        config.write_text(model("ears", "scripted-asr").replace("@CONTROL@", folder))
        command = [python, "-m", "antiphon_server", "--listen=127.0.0.1:0", "--exit-with-stdin"]
        with subprocess.Popen(
            [*command, f"--config={config}"],
            env=os.environ | {"PYTHONPATH": str(checkout / "tests/plugins")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            address = server.stdout.readline().split()[-1]
            with Client(address) as client:
                eventually(lambda: client.list_models()[0].ready)
            yield address


def encoded(pcm: bytes, format) -> list[bytes]:
    """What an encoder gives after each frame of the audio."""
    encoder, samples = open_encoder(format, streaming=True), np.frombuffer(pcm, "<i2")
    frames = pieces(samples / np.float32(32768), int(FRAME_S * 16_000))
    return [*map(encoder.encode, frames), encoder.finish()]


async def lags_ms(client: AsyncClient, format, frames: list[bytes], delay_s: float) -> list[float]:
    """How long after its own `end_ms` each final came, which includes the wait for silence."""
    await asyncio.sleep(delay_s)
    began = time.monotonic()

    async def paced():
        for number, frame in enumerate(frames, 1):
            await asyncio.sleep(began + number * FRAME_S - time.monotonic())
            yield frame

    config = RecognitionConfig(format=format, endpoint_silence_ms=SILENCE_MS)
    return [
        (time.monotonic() - began) * 1000 - event.end_ms
        async for event in client.stream_recognize(paced(), config)
        if isinstance(event, Transcript) and event.end_reason == EndReason.END_REASON_SILENCE
    ]


async def whole_ms(client: AsyncClient, file: bytes) -> float:
    began = time.monotonic()
    assert (await client.recognize(file)).text
    return (time.monotonic() - began) * 1000


async def measure(addresses: list[str], seconds: float) -> dict[str, list[float]]:
    """Each figure, for each server."""
    sentences = max(1, round(seconds / (len(speech(1)) / 32_000)))
    file, figures = b"".join(encoded(speech(0), FORMATS["Opus"])), {}
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(AsyncClient(each)) for each in addresses]
        figures["The first Opus file after a start"] = [await whole_ms(c, file) for c in clients]
        rounds = [[await whole_ms(client, file) for client in clients] for _ in range(FILES)]
        figures[f"An Opus file of one sentence, median of {FILES}"] = np.median(rounds, axis=0)
        for name, format in FORMATS.items():
            frames = encoded(speech(*[1] * sentences), format)
            # The servers' streams alternate, and no two frames are due at the same moment.
            turns = list(enumerate(clients * STREAMS))
            lags = await asyncio.gather(*(lags_ms(c, format, frames, 0.303 * n) for n, c in turns))
            assert all(len(each) == sentences for each in lags), "a stream lost a final"
            figures[f"Live {name}: a final's lag, median of {sentences * STREAMS}"] = [
                statistics.median(np.concatenate(lags[at :: len(clients)]))
                for at in range(len(clients))
            ]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--seconds", type=float, default=30, help="the audio of each stream")
    arguments = parser.parse_args()
    sides = [(Path(sys.executable), Path(__file__).parents[1])]
    if arguments.against:
        sides.append(
            (arguments.against.resolve() / ".venv/bin/python", arguments.against.resolve())
        )
    with ExitStack() as stack:
        addresses = [stack.enter_context(serving(*side)) for side in sides]
        figures = uvloop.run(measure(addresses, arguments.seconds))
    rows = []
    for name, (ours, *theirs) in figures.items():
        row = Row(name, f"{ours:.1f} ms", "".join(f"{each:.1f} ms" for each in theirs))
        if theirs and name.startswith("Live Opus"):
            row = replace(row, target="at most 10 ms later", met=bool(ours - theirs[0] <= 10))
        rows.append(row)
    report("Decoders, with a scripted engine", rows, peer="The other checkout")


if __name__ == "__main__":
    main()
