"""Input that is cheap to send and dear to process is refused, or taken in bounded memory."""

import io
import struct
import threading
from contextlib import contextmanager

import av
import grpc
import numpy as np
import psutil
import pytest

from antiphon.v1 import synthesis_pb2
from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import (
    AudioEncoding,
    AudioFormat,
    RecognitionConfig,
    Reference,
    SegmentEnd,
    SynthesisConfig,
    Transcript,
)
from tests.server.media.signals import sample_file
from tests.support.scripted import failing, model, pcm_config, scripted_server, speech, until

pytestmark = pytest.mark.slow

MIB = 1 << 20


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """A server with the default limits."""
    tables = model("m"), model("e", "scripted-asr", liveness_timeout_s=600)
    with scripted_server(tmp_path_factory.mktemp("roomy"), *tables) as server:
        yield server


@contextmanager
def growing_at_most(server, mib):
    """Watch the coordinator's resident memory for the length of the block."""
    process, done = psutil.Process(server.process.pid), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert max(sizes) - sizes[0] < mib * MIB
    assert server.client.synthesize("The server carries on.").audio


@pytest.fixture(scope="module")
def days_of_silence():
    """A FLAC file of a day and more, at its lowest rate and in its largest frames."""
    with av.open(data := io.BytesIO(), "w", "flac") as file:
        stream = file.add_stream("flac", 4000, {"frame_size": "65535"}, layout="mono")
        for _ in range(90_000 * 4000 // 65_535):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 65_535), "i2"), "s16", "mono")
            frame.rate = 4000
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    assert len(data.getvalue()) < MIB
    return data.getvalue()


def test_a_small_file_of_days_of_audio_is_refused(roomy, days_of_silence):
    with growing_at_most(roomy, 100):
        worker = psutil.Process(roomy.worker("e").pid)
        worker.suspend()  # so the refusal can't have waited for any transcription
        try:
            with failing("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "10800 s"):
                roomy.client.recognize(days_of_silence)
        finally:
            worker.resume()
        with failing("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "reference.audio", "60 s"):
            roomy.client.synthesize(
                "Hi.", SynthesisConfig(reference=Reference(audio=days_of_silence))
            )


def test_a_message_past_our_limit_does_not_look_like_overload(roomy):
    with growing_at_most(roomy, 450), failing("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "stream"):
        roomy.client.recognize(bytes(65 * MIB), pcm_config())


def test_a_megabyte_of_tiny_sentences_is_taken_as_it_is_spoken(roomy):
    requests = [
        synthesis_pb2.StreamSynthesizeRequest(config=SynthesisConfig()),
        synthesis_pb2.StreamSynthesizeRequest(text=synthesis_pb2.Text(text="Hi! " * (MIB // 4))),
    ]
    with growing_at_most(roomy, 40), grpc.insecure_channel(roomy.address) as channel:
        responses = SynthesisServiceStub(channel).StreamSynthesize(iter(requests))
        events = (
            response.segment_end for response in responses if response.HasField("segment_end")
        )
        for _ in range(600):
            until(SegmentEnd, events)


def test_samples_that_are_not_numbers_do_no_harm(roomy):
    samples = np.frombuffer(speech(0), "<i2") / np.float32(32768)
    samples[::4000], samples[1::8000] = np.nan, np.inf
    floats = AudioFormat(encoding=AudioEncoding.AUDIO_ENCODING_PCM_F32LE, sample_rate_hz=16_000)
    assert roomy.client.recognize(samples.tobytes(), RecognitionConfig(format=floats)).text
    assert roomy.worker("e").restarts == 0


def test_a_playlist_posing_as_audio_reaches_no_file(roomy, tmp_path):
    wav = SynthesisConfig(format=AudioFormat(encoding=AudioEncoding.AUDIO_ENCODING_WAV))
    (path := tmp_path / "private.wav").write_bytes(roomy.client.synthesize("Hello.", wav).audio)
    for playlist in (f"#EXTM3U\n#EXTINF:1,\n{path}\n", f"ffconcat version 1.0\nfile '{path}'\n"):
        with failing("INVALID_ARGUMENT", "INVALID_AUDIO"):
            roomy.client.recognize(playlist.encode())


def test_an_m4a_table_that_is_hidden_from_the_check_gets_no_memory(roomy):
    data = bytearray(sample_file("aac.m4a").replace(b"stbl", b"udta"))
    struct.pack_into(">II", data, data.index(b"stsz") + 8, 1, packets := 40_000_000)
    struct.pack_into(">I", data, data.index(b"stsc") + 16, packets)
    struct.pack_into(">I", data, data.index(b"stts") + 12, packets)
    with growing_at_most(roomy, 200), failing("INVALID_ARGUMENT", "INVALID_AUDIO"):
        roomy.client.recognize(bytes(data))


def test_three_minutes_reach_a_client_with_default_limits_only_as_a_stream(roomy):
    config, text = SynthesisConfig(format=AudioFormat(sample_rate_hz=24_000)), "O" * 1800
    with failing("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "StreamSynthesize"):
        roomy.client.synthesize(text, config)
    requests = [
        synthesis_pb2.StreamSynthesizeRequest(config=config),
        synthesis_pb2.StreamSynthesizeRequest(text=synthesis_pb2.Text(text=text)),
    ]
    with grpc.insecure_channel(roomy.address) as channel:
        responses = list(SynthesisServiceStub(channel).StreamSynthesize(iter(requests)))
    assert sum(len(response.audio.data) for response in responses) == 180 * 24_000 * 2
    assert max(response.ByteSize() for response in responses) < 128 * 1024


def test_an_hour_pushed_at_once_is_taken_only_as_fast_as_it_is_heard(roomy):
    minute, sent = speech(0).ljust(60 * 32_000, b"\0"), []

    def hour():
        for number in range(60):
            sent.append(number)
            yield minute

    with growing_at_most(roomy, 100):
        events = roomy.client.stream_recognize(hour(), pcm_config())
        finals = [(e.start_ms, len(sent)) for e in events if isinstance(e, Transcript)]
    assert [start_ms for start_ms, _ in finals] == pytest.approx(
        range(0, 3600_000, 60_000), abs=400
    )
    assert max(minutes - number for number, (_, minutes) in enumerate(finals)) < 10
