"""Decoders as real processes: what each failure costs, and what is left afterwards."""

import asyncio
import io
import os
import signal
import struct
from contextlib import ExitStack, contextmanager

import av
import numpy as np
import psutil
import pytest

from antiphon_client import Profile, RecognitionStarted, Transcript
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.decoder import limits
from antiphon_server.media.decoder.remote import FORK_SERVER
from antiphon_server.media.decoding import Input, decode_file
from antiphon_server.media.pipeline import Order
from antiphon_server.supervision import linux
from tests.server.media.signals import (
    DETECT,
    FILES,
    audio_format,
    collect,
    decode_stream,
    decode_whole,
    ffmpeg_file,
    joined,
    pieces,
    sample_file,
)
from tests.server.media.test_bad_audio import assert_refused, each_way
from tests.support.harness import eventually
from tests.support.scripted import failing, model, of, pcm_config, scripted_server, speech, until

OPUS = sample_file("opus.ogg")
HALF = len(OPUS) // 2


@pytest.fixture(autouse=True, scope="module")
def decoders():
    yield
    FORK_SERVER.stop()


def processes():
    return psutil.Process(FORK_SERVER.process.pid).children() if FORK_SERVER.process else []


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def begun(stack, data=OPUS[:HALF], **how):
    """A stream that has been sent some data, and its decoder's process."""
    others = set(processes())
    stream = stack.enter_context(Input(DETECT, Order(16_000), **how))
    stream.blocks = await collect(stream.feed(data))
    [process] = set(processes()) - others
    return stream, process


async def ended(stream):
    rest = await collect(stream.feed(OPUS[HALF:])) + await collect(stream.finish())
    return joined(stream.blocks + rest)


@pytest.mark.parametrize("name", FILES)
async def test_this_process_opens_no_container_and_no_decoder(name, monkeypatch):
    data = sample_file(name)
    monkeypatch.setattr(av, "open", None)
    monkeypatch.setattr(av, "CodecContext", None)
    assert len(await decode_stream(pieces(data, 4000))) >= 16_000
    if not name.endswith(".wav"):
        raw = audio_format("PCM_S16LE", 16_000)
        await assert_refused(decode_whole(data, raw), "leave format.encoding unset")


@pytest.mark.parametrize(
    ("number", "reason", "words"),
    [
        (signal.SIGKILL, Reason.WORKER_LOST, "killed"),
        (signal.SIGSTOP, Reason.WORKER_LOST, "silent"),
        (signal.SIGSEGV, Reason.INVALID_AUDIO, "crashed its decoder"),
    ],
)
async def test_a_decoder_that_dies_or_freezes_fails_only_its_call(
    number, reason, words, monkeypatch
):
    with ExitStack() as stack:
        (victim, process), (other, _) = await begun(stack), await begun(stack)
        process.send_signal(number)
        with monkeypatch.context() as patch:
            if number == signal.SIGSTOP:
                patch.setattr(limits, "SILENCE_S", 0.05)
            await assert_refused(ended(victim), words, reason)
        np.testing.assert_array_equal(await ended(other), await decode_whole(OPUS))
    eventually(lambda: not processes())


async def test_a_decoder_that_waits_for_a_core_is_not_taken_for_stuck(monkeypatch):
    def waited_for_a_core_s(pid):
        looks.append(pid)
        if len(looks) == 12:
            process.resume()
        return len(looks) * limits.SILENCE_S

    with ExitStack() as stack:
        (stream, process), looks = await begun(stack), []
        process.suspend()
        monkeypatch.setattr(limits, "SILENCE_S", 0.02)
        monkeypatch.setattr(linux, "waited_for_a_core_s", waited_for_a_core_s)
        assert len(await ended(stream)) == 16_000
    assert looks[:12] == [process.pid] * 12


async def test_a_fork_server_that_is_stopped_fails_no_call():
    with ExitStack() as stack:
        stream, _ = await begun(stack)
        FORK_SERVER.process.send_signal(signal.SIGSTOP)
        np.testing.assert_array_equal(await ended(stream), await decode_whole(OPUS))


async def test_a_fork_server_that_is_killed_takes_its_decoders_and_is_replaced():
    with ExitStack() as stack:
        stream, process = await begun(stack)
        os.kill(FORK_SERVER.process.pid, signal.SIGKILL)
        assert len(await decode_whole(OPUS)) == 16_000
        eventually(lambda: is_gone(process))
        await assert_refused(ended(stream), "killed", Reason.WORKER_LOST)


def claiming(packets):
    """An M4A file whose tables claim this many packets of one byte."""
    data = bytearray(sample_file("aac.m4a").replace(b"edts", b"free"))
    struct.pack_into(">II", data, data.index(b"stsz") + 8, 1, packets)
    struct.pack_into(">I", data, data.index(b"stsc") + 16, packets)
    struct.pack_into(">I", data, data.index(b"stts") + 12, packets)
    return bytes(data)


@each_way
async def test_an_index_that_claims_more_than_fits_is_refused(decode):
    await assert_refused(decode(claiming(40_000_000)), "corrupt")


async def test_a_packet_that_decodes_to_more_than_fits_is_refused():
    with av.open(file := io.BytesIO(), "w", "matroska") as output:
        stream = output.add_stream("flac", 48_000, {"frame_size": "65535"}, layout="7.1")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8 * 65_535), "i2"), "s16", "7.1")
        frame.sample_rate = 48_000
        packet = av.Packet(bytes([*stream.encode(frame), *stream.encode()][0]) * 2000)
        packet.stream, packet.pts = stream, 0
        output.mux(packet)
    with ExitStack() as stack:
        other, _ = await begun(stack)
        with pytest.raises(CallError, match="memory"):
            await decode_whole(file.getvalue())
        assert len(await ended(other)) == 16_000


async def test_decoders_that_outgrow_their_memory_together_lose_the_largest():
    def index_of(packets):
        data = claiming(packets)
        return data[: data.index(b"mdat") + 4]

    with ExitStack() as stack:
        other, _ = await begun(stack)
        (largest, process), (_, smaller) = [
            await begun(stack, index_of(n)) for n in (9_000_000, 7_000_000)
        ]
        eventually(lambda: is_gone(process))
        await assert_refused(collect(largest.finish()), "no memory left", Reason.OVERLOADED)
        assert not is_gone(smaller)
        assert len(await ended(other)) == 16_000


async def test_a_decoder_is_counted_for_as_long_as_it_lives():
    held = []

    @contextmanager
    def room(size_bytes):
        if held:
            raise CallError(Reason.OVERLOADED, "full")
        held.append(size_bytes)
        yield
        held.clear()

    async def decode(name):
        return await collect(decode_file(sample_file(name), DETECT, Order(16_000), room))

    with ExitStack() as stack:
        await begun(stack, room=room)
        assert held == [limits.EACH_BYTES]
        await assert_refused(decode("opus.ogg"), "full", Reason.OVERLOADED)
        assert await decode("pcm.wav")
    assert not held


@pytest.mark.parametrize("leaving", ["starved", "part read", "cancelled", "failed", "whole"])
async def test_leaving_an_input_ends_its_decoder(leaving):
    data = ffmpeg_file(np.zeros(8000 * 60, np.float32), 8000, "ogg", "flac")
    await decode_whole(OPUS)  # so that the fork server's socket is counted
    descriptors = psutil.Process().num_fds()
    with ExitStack() as stack:
        if leaving == "whole":
            blocks = stack.enter_context(Input(DETECT, Order(16_000))).read(data)
            assert len(await anext(blocks)) <= 4 * 16_000
        else:
            stream, _ = await begun(stack, data[:100])
        if leaving == "part read":
            await anext(stream.feed(data[100:]))
        elif leaving == "cancelled":
            task = asyncio.create_task(collect(stream.feed(data[100:])))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
        elif leaving == "failed":
            await assert_refused(collect(stream.feed(b"?" * 10_000)), "corrupt")
    eventually(lambda: not processes())
    assert psutil.Process().num_fds() <= descriptors


def test_a_server_has_no_decoder_until_it_needs_one_and_leaves_none_behind(tmp_path):
    samples = np.frombuffer(speech(1), "<i2") / np.float32(32768)
    opus = ffmpeg_file(samples, 16_000, "ogg", "libopus", options={"page_duration": "20000"})

    def found(server):
        family = psutil.Process(server.process.pid).children(recursive=True)
        return [p for p in family if not is_gone(p) and p.cmdline()[-1].endswith("media.decoder")]

    with scripted_server(tmp_path, model("ears", "scripted-asr")) as server:
        text = server.client.recognize(speech(1), pcm_config()).text
        assert not found(server)

        events = list(server.client.stream_recognize(opus[:-20]))
        assert [final.text for final in of(Transcript, events)] == [text]
        assert ["cut off after" in notice for notice in of(Profile, events)[0].notices] == [True]
        with failing("INVALID_ARGUMENT", "INVALID_AUDIO", "cut off"):
            server.client.recognize(opus[:60])

        with server.client.stream_recognize() as stream:
            until(RecognitionStarted, stream)
            stream.send(opus)
            until(Transcript, stream)
            left = found(server)
            assert len(left) == 2
            for process in left:
                process.suspend()
            server.process.kill()
            eventually(lambda: all(map(is_gone, left)))
