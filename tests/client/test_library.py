"""Both clients, against a real server. Most tests run once with each."""

import asyncio
import hashlib
import inspect
import itertools
import subprocess
import sys
import threading

import grpc
import pytest

from antiphon.v1 import operations_pb2 as operations
from antiphon_client import (
    AntiphonError,
    AsyncClient,
    AsyncStream,
    AudioFormat,
    Clear,
    Cleared,
    Client,
    Finalize,
    Finalized,
    Flush,
    Flushed,
    Profile,
    RecognitionConfig,
    SegmentStart,
    SynthesisAudio,
    SynthesisConfig,
    SynthesisStarted,
    Transcript,
)
from tests.client.faulty_server import faulty_server
from tests.support.harness import eventually

PCM = RecognitionConfig(
    format=AudioFormat(encoding="AUDIO_ENCODING_PCM_S16LE", sample_rate_hz=16_000)
)


async def result(value):
    return await value if inspect.isawaitable(value) else value


async def read(stream, until=()):
    """The events up to and including the first of a type, or to the end."""
    events = []
    while not (events and isinstance(events[-1], until)):
        event = await anext(stream, None) if isinstance(stream, AsyncStream) else next(stream, None)
        if event is None:
            break
        events.append(event)
    return events


def audio(events):
    return b"".join(event.data for event in events if isinstance(event, SynthesisAudio))


@pytest.fixture(params=[Client, AsyncClient], ids=["blocking", "asyncio"])
async def connect(request):
    clients = []

    def connect(address):
        clients.append(request.param(address))
        return clients[-1]

    yield connect
    for client in clients:
        await result(client.close())


@pytest.fixture
async def client(connect, scripted):
    return connect(scripted.address)


def test_the_two_clients_have_the_same_methods():
    def methods(kind):
        public = inspect.getmembers(kind, inspect.isfunction)
        return {n: list(inspect.signature(f).parameters) for n, f in public if n[0] != "_"}

    assert methods(Client) == methods(AsyncClient)


def test_the_library_imports_only_grpc_and_protobuf():
    script = """
import sys, grpc, grpc_health.v1.health_pb2_grpc
before = set(sys.modules)
import antiphon_client.local
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(imported) - {"google", "grpc"} == {"antiphon", "antiphon_client"}


async def test_text_gives_the_same_audio_however_it_is_passed(client):
    text, config = "One fish. Two fish.", SynthesisConfig(seed=0)
    reply = await result(client.synthesize(text, config))
    assert hashlib.sha256(reply.audio).hexdigest() == reply.profile.pcm_sha256
    pushed = client.stream_synthesize(config=config)
    pushed.send(text)
    pushed.end()
    for stream in [pushed, *(client.stream_synthesize(t, config) for t in (text, iter(text)))]:
        events = await read(stream)
        assert audio(events) == reply.audio
        assert (type(events[0]), type(events[-1])) == (SynthesisStarted, Profile)


async def test_a_flush_in_the_iterator_speaks_what_came_before_it(client):
    events = await read(client.stream_synthesize(["abc", Flush(id="f"), "de"]))
    assert len(audio(events[: events.index(Flushed(id="f"))])) == 3 * 3200  # 100 ms a letter


async def test_little_audio_stands_between_a_clear_and_its_answer(client, scripted):
    stream = client.stream_synthesize()
    stream.send("This is far more than fits in the window. " * 50)
    request_id = (await read(stream, SynthesisAudio))[0].request_id

    sent = []

    def window_is_full():
        sent.append(scripted.client.get_request(request_id).profile.counters["bytes"])
        return sent[-1] > 48_000 and sent[-10:] == sent[-1:] * 10

    await asyncio.to_thread(eventually, window_is_full)
    stream.send(Clear(id="c"))
    events = await read(stream, Cleared)
    assert events[-1] == Cleared(id="c")
    assert len(audio(events)) < 256 * 1024  # of 5 MiB
    stream.end()
    assert not audio(await read(stream))


async def test_input_after_the_end_is_an_error_but_a_clear_still_stops_the_speech(client):
    stream = client.stream_synthesize("A long answer. " * 50)
    await read(stream, SynthesisAudio)
    with pytest.raises(ValueError, match="has ended"):
        stream.send("More.")
    stream.send(Clear())
    assert await read(stream) == []


async def test_cancelling_ends_the_call_and_the_reading_of_the_iterator(client, scripted):
    closed = threading.Event()

    def endless():
        try:
            yield from itertools.repeat("On and on. " * 400)
        finally:
            closed.set()

    stream = client.stream_synthesize(endless())
    request_id = (await read(stream, SynthesisAudio))[0].request_id
    stream.cancel()
    assert await read(stream) == []
    assert await asyncio.to_thread(closed.wait, 30)
    cancelled = operations.REQUEST_STATE_CANCELLED
    eventually(lambda: scripted.client.get_request(request_id).state == cancelled)


async def test_an_exception_in_the_iterator_surfaces_as_itself(client):
    failure = KeyError("the language model fell over")

    def tokens():
        yield "Hello"
        raise failure

    with pytest.raises(KeyError) as raised:
        await read(client.stream_synthesize(tokens()))
    assert raised.value is failure


async def test_input_of_the_wrong_type_is_named(client):
    with pytest.raises(TypeError, match="takes bytes, Finalize or Update, not str"):
        await read(client.stream_recognize("speech.wav" for _ in range(1)))


async def test_an_item_larger_than_a_message_may_be_is_split(client):
    text = "é" + "\N{IDEOGRAPHIC SPACE}" * 6000 + "end."
    events = await read(client.stream_synthesize(text))
    assert "".join(event.text for event in events if isinstance(event, SegmentStart)) == text
    events = await read(client.stream_recognize(bytes(160_000), PCM))
    assert events[-1].audio_seconds == pytest.approx(5, abs=0.05)


async def test_recognition_takes_a_whole_file_or_pieces_with_a_finalize(client, speech):
    whole = await result(client.recognize(speech, PCM))
    pieces = [bytearray(speech[:1001]), memoryview(speech)[1001:], Finalize(id="turn")]
    events = await read(client.stream_recognize(pieces, PCM))
    finals = [e for e in events[: events.index(Finalized(id="turn"))] if isinstance(e, Transcript)]
    assert whole.text.startswith("word0 word1")
    assert " ".join(final.text for final in finals) == whole.text


async def test_an_error_has_the_code_the_reason_and_the_message(client):
    config = SynthesisConfig(voice="nobody")
    with pytest.raises(AntiphonError) as unary:
        await result(client.synthesize("Hello.", config))
    with pytest.raises(AntiphonError) as streamed:
        await read(client.stream_synthesize("Hello.", config))
    for error in (unary.value, streamed.value):
        assert (error.code, error.reason) == (grpc.StatusCode.INVALID_ARGUMENT, "UNKNOWN_VOICE")
        assert "Ada" in error.message
        assert error.retry_after_ms is None


async def test_a_deadline_ends_a_stream(client):
    with pytest.raises(AntiphonError) as raised:
        await read(client.stream_synthesize(timeout_s=0.05))
    assert raised.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


async def test_a_refusal_keeps_its_pushback_though_audio_is_being_written(connect):
    with faulty_server("refuses") as address:
        client = connect(address)
        for _ in range(40):  # Unguarded, grpc.aio loses about one in four.
            with pytest.raises(AntiphonError) as raised:
                await read(client.stream_recognize(itertools.repeat(bytes(32_000))))
            assert (raised.value.reason, raised.value.retry_after_ms) == ("OVERLOADED", 250)


async def test_events_from_a_newer_server_are_skipped(connect):
    with faulty_server("is newer") as address:
        events = await read(connect(address).stream_synthesize("Hello."))
    assert list(map(type, events)) == [SynthesisStarted, SynthesisAudio, SynthesisAudio, Profile]


async def test_every_operations_call_is_reachable(client):
    assert [model.name for model in await result(client.list_models())] == ["speaker", "listener"]
    assert [worker.pid > 0 for worker in (await result(client.get_status())).workers] == [True] * 2
    stream = client.stream_synthesize()
    (started,) = await read(stream, SynthesisStarted)
    assert started.request_id in [call.request_id for call in await result(client.list_requests())]
    await result(client.cancel_request(started.request_id))
    record = await result(client.get_request(started.request_id))
    assert record.state == operations.REQUEST_STATE_CANCELLED
    with pytest.raises(AntiphonError, match="CANCELLED"):
        await read(stream)
    items = [operations.ProfileBatchItem(text=text) for text in ("a", "abcdef")]
    batch = await result(client.profile_batch(items, max_steps=3, seed=0))
    assert batch.finish_reason_counts == {"COMPLETE": 1, "LENGTH": 1}


async def test_closing_the_client_fails_its_open_streams(client):
    stream = client.stream_synthesize()
    await read(stream, SynthesisStarted)
    await result(client.close())
    with pytest.raises(AntiphonError) as raised:
        await read(stream)
    assert raised.value.code == grpc.StatusCode.CANCELLED


async def test_a_clear_overtakes_a_blocked_async_iterator_and_leaving_cancels_it(scripted):
    cancelled = asyncio.Event()

    async def tokens():
        yield "A first sentence. And"
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    async with AsyncClient(scripted.address) as client:
        async with client.stream_synthesize(tokens()) as stream:
            await read(stream, SynthesisAudio)
            stream.send(Clear(id="c"))
            assert (await read(stream, Cleared))[-1] == Cleared(id="c")
        await cancelled.wait()


async def test_cancelling_the_reading_task_is_not_swallowed(scripted):
    async with AsyncClient(scripted.address) as client, client.stream_synthesize() as stream:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(read(stream), 0.05)
