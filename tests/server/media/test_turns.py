"""Decoding takes short turns on threads of its own, stops with its call, and copies no file."""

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
from antiphon_server.media.decoding import decode_file, is_longer
from antiphon_server.media.readers.detection import Input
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


@pytest.mark.parametrize("seekable", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda: wav(b"", after=chunk(b"LIST", b"")) * 300 + wav(),
        lambda: wav(before=chunk(b"junk", b"") * 300),
        lambda: ID3 * 300 + sample_file("plain.mp3"),
        lambda: recording("matroska", *[Track("flac", [(s, 3)]) for s in (0, 9)], picture_s=0),
    ],
    ids=["empty files", "empty chunks", "empty tags", "other tracks"],
)
def test_input_that_gives_no_audio_still_ends_a_turn(make, seekable):
    file = Input(DETECT, seekable=seekable, track=None, notify=[].append)
    file.source.append(make())
    file.source.ended = True
    fruitless_turns, file.source.paused = 0, True
    while file.source.paused:
        file.source.start_turn(-1)  # over before it starts
        blocks = list(iter(file.next_block, None))
        fruitless_turns += not blocks
    assert fruitless_turns >= (300 if len(make()) < 50_000 else 5)


@pytest.mark.parametrize("name", ["pcm.wav", "plain.flac", "plain.mp3", "opus.webm", "aac.m4a"])
async def test_the_audio_is_the_same_however_short_the_turns_are(name, monkeypatch):
    data = sample_file(name)
    expected = await decode_whole(data)
    monkeypatch.setattr(decoding, "_TURN_S", -1)
    np.testing.assert_array_equal(await decode_whole(data), expected)
    np.testing.assert_array_equal(await decode_stream(pieces(data, 5000)), expected)
    assert await is_longer(data, DETECT, 0.99)


async def test_one_long_packet_is_converted_a_few_seconds_at_a_time():
    data = ffmpeg_file(np.zeros(8000 * 100, np.float32), 8000, "matroska", "pcm_u8")
    file = Input(DETECT, seekable=True, track=None, notify=[].append)
    file.source.append(data)
    file.source.ended = True
    lengths = [len(block.samples) for block in iter(file.next_block, None)]
    assert sum(lengths) == 8000 * 100
    assert max(lengths) < 8000 * 5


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


@pytest.mark.parametrize("decode", [decode_whole, lambda data: decode_stream([data])])
async def test_decoding_stops_with_its_call(decode, monkeypatch):
    sources, began = [], threading.Event()
    next_block = Input.next_block

    def watched(self):
        sources.append(self.source)
        began.set()
        return next_block(self)

    monkeypatch.setattr(Input, "next_block", watched)
    data = wav(before=chunk(b"junk", b"") * 4_000_000)
    task = asyncio.create_task(decode(data))
    await asyncio.to_thread(began.wait)
    task.cancel()
    await asyncio.wait([task])
    with every_thread_held(threads.DECODING):
        assert sources[0].position < len(data) / 2
        assert not len(sources[0])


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
            assert len(await decode_whole(sample_file("plain.mp3"))) == 16_000


@pytest.mark.parametrize(
    ("prefix", "container", "codec"),
    [(b"", "wav", "pcm_f64le"), (ID3, "aiff", "pcm_s32be")],
)
async def test_a_whole_file_is_never_copied_and_is_let_go_at_once(prefix, container, codec):
    data = prefix + ffmpeg_file(np.zeros(48_000 * 60, np.float32), 48_000, container, codec)
    references, frames = sys.getrefcount(data), 0
    gc.disable()
    tracemalloc.start()
    try:
        async for block in decode_file(data, DETECT, rate_hz=16_000, separate_channels=False):
            frames += len(block)
        assert await is_longer(data, DETECT, 1)
        _, peak_bytes = tracemalloc.get_traced_memory()
        with every_thread_held(threads.DECODING):
            assert sys.getrefcount(data) == references
    finally:
        tracemalloc.stop()
        gc.enable()
    assert frames == 16_000 * 60
    assert peak_bytes < len(data) / 4
