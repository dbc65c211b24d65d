"""What the heaviest legal calls cost other callers, and the coordinator's memory at every limit.

python -m benchmarks.isolation [--streams N]
"""

import argparse
import itertools
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from antiphon.v1.operations_pb2 import REQUEST_STATE_COMPLETED, ProfileBatchItem
from antiphon_client import AntiphonError, Client, SynthesisConfig
from antiphon_server.config import Limits
from benchmarks.report import Row, report
from tests.support.harness import eventually, serve
from tests.support.scripted import model, order, pcm_config, scripted_server, speech

MIB = 1 << 20


def seconds_of(call: Callable[[], object], rounds: int = 5) -> list[float]:
    times = []
    for _ in range(rounds):
        time.sleep(0.7)
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return times


def cancel_all(client: Client) -> None:
    for call in client.list_requests():
        if call.state < REQUEST_STATE_COMPLETED:
            client.cancel_request(call.request_id)


def beside(
    title: str, client: Client, heavy: Callable[[], object], light: Callable[[], object]
) -> Row:
    alone_s = statistics.median(seconds_of(light))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(heavy)
        slowest_s = max(seconds_of(light))
        assert not running.done(), "the heavy call ended too soon to be a test"
        cancel_all(client)
    met = slowest_s <= 3 * alone_s + 1
    return Row(title, f"{slowest_s:.3f} s", f"{alone_s:.3f} s", "3 times, plus 1 s", met)


def short_clip(folder: Path, capacity: int) -> Row:
    clip, sentence = speech(0), speech(0.3)
    file = sentence * (600 * 32_000 // len(sentence))
    with serve(f'models.m = {{ engine = "whisper", capacity = {capacity} }}', folder) as server:
        return beside(
            f"A short clip beside a 10-minute file, at capacity {capacity}",
            server.client,
            lambda: server.client.recognize(file, pcm_config()),
            lambda: server.client.recognize(clip, pcm_config()),
        )


def profile_batch(folder: Path) -> list[Row]:
    items = [ProfileBatchItem(text="Many words to say. " * 3400)] * 256
    with scripted_server(folder, model("same", options={"decode_ms": 5}), model("other")) as server:
        return [
            beside(
                f'"Hi." on the {name} model, beside a ProfileBatch of 256 times 64 kB',
                server.client,
                lambda: server.client.profile_batch(items),
                lambda name=name: list(
                    server.client.stream_synthesize("Hi.", SynthesisConfig(model=name))
                ),
            )
            for name in ("same", "other")
        ]


def stated_bound(limits: Limits) -> float:
    """The sum in docs/operating/scheduling.md."""
    messages = 2 * limits.max_held_bytes + 8 * limits.max_audio_bytes
    return messages + (200 + 0.2 * limits.history) * MIB


def every_limit(folder: Path, streams: int) -> list[Row]:
    """Both models are full of calls that send all they may, and get next to nothing done."""
    tables = [
        model("voice", max_streams=streams, host_ram="4GiB"),
        model("ears", "scripted-asr", max_streams=streams, host_ram="8GiB"),
    ]
    sentences = speech(*[0.1] * 30)
    eight_channels = np.repeat(np.frombuffer(sentences, "<i2"), 8).tobytes()
    largest = (sentences * 30)[: 60 * MIB]
    text = ("ж" * 289 + "! ") * 1700
    with scripted_server(folder, *tables) as server, ExitStack() as stack:
        client, process = server.client, psutil.Process(server.process.pid)
        sizes, done = [process.memory_info().rss], threading.Event()

        def watch() -> None:
            while not done.wait(0.01):
                sizes.append(process.memory_info().rss)

        def upload(_: int) -> str:
            with Client(server.address) as own:
                try:
                    own.recognize(largest, pcm_config(), timeout_s=30)
                except AntiphonError as error:
                    return error.reason or error.code.name
            return "OK"

        threading.Thread(target=watch).start()
        stack.callback(done.set)
        for _ in range(Limits().history):
            client.synthesize("A! B! C!")
        order(folder, "ears", "always-slow")
        batch = {"priority": "PRIORITY_BATCH"}
        for number in range(streams):
            config = SynthesisConfig(max_lead_ms=100, **batch)
            stack.enter_context(client.stream_synthesize(itertools.repeat(text, 14), config))
            if number >= 8:
                config = pcm_config(8, separate_channels=True, **batch)
                stack.enter_context(
                    client.stream_recognize(itertools.repeat(eight_channels, 2), config)
                )
        eventually(lambda: time.sleep(5) or sizes[-1] < sizes[-400] + MIB, timeout_s=600)
        with ThreadPoolExecutor(24) as pool:
            ends = Counter(pool.map(upload, range(24)))
        with suppress(AntiphonError):
            cancel_all(client)
    bound = stated_bound(Limits())
    return [
        Row(
            f"Peak memory with {streams} calls on each of two models",
            f"{max(sizes) / MIB:.0f} MiB",
            f"{sizes[0] / MIB:.0f} MiB",
            f"{bound / MIB:.0f} MiB",
            max(sizes) < bound,
        ),
        Row("24 uploads of 60 MiB at once, with 30 s each", str(dict(ends))),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, default=16)
    parser.add_argument("--only", choices=["waits", "memory"])
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.only != "memory":
            rows += [short_clip(folder, 1), short_clip(folder, 2), *profile_batch(folder)]
        if arguments.only != "waits":
            rows += every_limit(folder, arguments.streams)
    report("Isolation (a wait is the slowest of five)", rows, peer="Alone")


if __name__ == "__main__":
    main()
