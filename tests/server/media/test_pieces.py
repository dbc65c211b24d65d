"""Decoding goes a piece at a time, stops with its call, and copies no file."""

import asyncio
import gc
import sys
import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

from antiphon_server.calls.packer import Packer
from antiphon_server.errors import Reason
from antiphon_server.media import decoding, threads
from antiphon_server.media.decoder import remote, work
from antiphon_server.media.decoder.wire import PIECE_BYTES
from antiphon_server.media.decoding import decode_file, is_longer
from antiphon_server.media.pipeline import Order, Pipeline
from antiphon_server.media.readers.source import Block
from tests.server.media.recordings import Track, recording
from tests.server.media.signals import (
    DETECT,
    audio_format,
    decode_stream,
    decode_whole,
    ffmpeg_file,
    pieces,
    sample_file,
    sweep,
)
from tests.server.media.test_bad_audio import assert_refused, each_way
from tests.server.media.test_wav import chunk, wav

ID3 = b"ID3\x03\0\0\0\0\0\0"


@each_way
async def test_a_rate_that_changes_with_every_few_samples_is_refused(decode):
    data = (wav(bytes(4), rate_hz=383_999) + wav(bytes(4), rate_hz=383_987)) * 5000
    await assert_refused(decode(data), "sample rate changes 17 times", Reason.LIMIT_EXCEEDED)


class Watched:
    """A file that notes what is asked of it."""

    def __init__(self, data):
        self.data, self.asked, self.begun = data, [], asyncio.Event()

    def __len__(self):
        return len(self.data)

    def __getitem__(self, part):
        self.asked.append(len(self.data[part]))
        self.begun.set()
        return self.data[part]


@pytest.mark.parametrize(
    "make",
    [
        lambda: wav(b"", after=chunk(b"LIST", bytes(500))) * 400 + wav(),
        lambda: wav(before=chunk(b"junk", b"") * 25_000),
        lambda: ID3 * 20_000 + sample_file("plain.mp3"),
        lambda: recording("matroska", *[Track("pcm_s16le", [(s, 1)]) for s in (0, 9)], picture_s=0),
    ],
    ids=["empty files", "empty chunks", "empty tags", "other tracks"],
)
async def test_input_that_gives_no_audio_is_still_taken_in_pieces(make):
    file = Watched(make())
    assert len(await decode_whole(file))
    assert len(file.asked) >= 3 and max(file.asked) == PIECE_BYTES


@pytest.mark.parametrize("name", ["pcm.wav", "plain.flac", "plain.mp3", "opus.webm", "aac.m4a"])
async def test_the_audio_is_the_same_however_small_the_pieces_are(name, monkeypatch):
    data = sample_file(name)
    expected = await decode_whole(data)
    for module in decoding, remote, work:
        monkeypatch.setattr(module, "PIECE_BYTES", 333)
    np.testing.assert_array_equal(await decode_whole(data), expected)
    np.testing.assert_array_equal(await decode_stream(pieces(data, 5000)), expected)
    assert await is_longer(data, DETECT, 0.99)
    assert not await is_longer(data, DETECT, 1.1)


def test_one_long_packet_is_converted_a_few_seconds_at_a_time():
    pipeline = Pipeline(Order(8000))
    outputs = pipeline.add(Block(np.zeros((8000 * 100, 1), np.float32), 8000)) + pipeline.take()
    assert sum(map(len, outputs)) == 8000 * 100
    assert max(map(len, outputs)) < 8000 * 5


@contextmanager
def every_thread_held(pool):
    """Enters once all the work that was on the pool has ended."""
    arrived, release = threading.Barrier(threads._THREADS + 1), threading.Event()
    for _ in range(threads._THREADS):
        pool.submit(lambda: (arrived.wait(), release.wait()))
    try:
        arrived.wait(60)
        yield
    finally:
        arrived.abort()
        release.set()


async def test_decoding_stops_with_its_call():
    file = Watched(wav(before=chunk(b"junk", b"") * 400_000))
    task = asyncio.create_task(decode_whole(file))
    await file.begun.wait()
    task.cancel()
    await asyncio.wait([task])
    with every_thread_held(threads.DECODING):
        assert file.asked == [PIECE_BYTES]


class _Record:
    audio_seconds = 0.0

    @contextmanager
    def stage(self, stage):
        yield


async def test_decoding_and_encoding_do_not_wait_for_each_other():
    packer = Packer(audio_format("MP3", 16_000, 1), 16_000, _Record(), streaming=True)
    async with asyncio.timeout(60):
        with every_thread_held(threads.DECODING):
            assert await packer.encode(sweep(1, 16_000))
            assert await asyncio.to_thread(threading.current_thread)
        with every_thread_held(threads.ENCODING):
            assert len(await decode_whole(sample_file("pcm.wav"))) == 16_000


@pytest.mark.parametrize(
    ("prefix", "container", "codec"),
    [(b"", "wav", "pcm_f64le"), (ID3, "aiff", "pcm_s32be")],
)
async def test_a_whole_file_is_never_copied_and_is_let_go_at_once(prefix, container, codec):
    data = prefix + ffmpeg_file(np.zeros(48_000 * 30, np.float32), 48_000, container, codec)
    references, frames = sys.getrefcount(data), 0
    gc.disable()
    tracemalloc.start()
    try:
        async for block in decode_file(data, DETECT, Order(16_000)):
            frames += len(block)
        assert await is_longer(data, DETECT, 1)
        _, peak_bytes = tracemalloc.get_traced_memory()
        await asyncio.sleep(0)  # the step of the loop that woke this task holds its last result
        with every_thread_held(threads.DECODING):
            assert sys.getrefcount(data) == references
    finally:
        tracemalloc.stop()
        gc.enable()
    assert frames == 16_000 * 30
    assert peak_bytes < len(data) / 4
