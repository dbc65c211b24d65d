import queue
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from riva.client.proto import riva_asr_pb2, riva_asr_pb2_grpc, riva_audio_pb2

from antiphon_client import (
    Draining,
    Profile,
    RecognitionHeartbeat,
    SpeechStarted,
    SynthesisConfig,
    Transcript,
)
from tests.support.harness import eventually
from tests.support.nodes import DIRECT, METRICS, health, metric
from tests.support.scripted import (
    at_work,
    audio_of,
    expected_pcm,
    failing,
    model,
    of,
    order,
    pcm_config,
    scripted_server,
    speech,
    until,
)

PATIENT = "[drain]\ngrace_s = 3600\n"


def test_live_calls_are_told_and_finish_while_new_ones_are_refused(tmp_path):
    with (
        scripted_server(tmp_path, PATIENT, METRICS, model("m")) as server,
        ThreadPoolExecutor() as pool,
    ):
        client = server.client
        unary = pool.submit(client.synthesize, "WAIT", timeout_s=60)
        with client.stream_synthesize(config=SynthesisConfig(seed=1)) as stream:
            next(stream)
            eventually(lambda: len(client.list_requests()) == 2)
            server.process.terminate()
            assert 3_500_000 < until(Draining, stream)[-1].grace_ms <= 3_600_000
            for service in ("", "m", "antiphon.v1.SynthesisService"):
                assert health(server.address, service) == "NOT_SERVING"
            with failing("UNAVAILABLE", "DRAINING"):
                client.synthesize("Too late.")
            assert metric(server, "antiphon_draining") == 1
            assert metric(server, "antiphon_refusals_total", reason="DRAINING") == 1

            order(tmp_path, "m", "always-go")
            stream.send("Bye.")
            stream.end()
            events = list(stream)
        assert audio_of(events) == expected_pcm(1, 3) and isinstance(events[-1], Profile)
        assert unary.result().audio
        assert server.process.wait(60) == 0
    assert "Traceback" not in server.log


def test_at_the_limit_recognition_sends_its_finals_and_where_to_resume(tmp_path):
    tables = ["[drain]\ngrace_s = 1\nflush_s = 3600\n", model("m"), model("ears", "scripted-asr")]
    audio, events = speech(0), []
    with (
        scripted_server(tmp_path, *tables) as server,
        at_work(server.client, None) as speaking,
        server.client.stream_recognize(config=pcm_config(endpoint_silence_ms=0)) as listening,
    ):
        listening.send(audio)
        until(SpeechStarted, listening)
        server.process.terminate()
        with failing("UNAVAILABLE", "DRAINING", "send the audio from"):
            events.extend(listening)
        with failing("UNAVAILABLE", "DRAINING"):
            list(speaking)
        assert server.process.wait(60) == 0
    *_, final, heartbeat = events
    assert len(of(Draining, events)) == 1
    assert isinstance(final, Transcript) and final.is_final and final.text.startswith("word0 ")
    assert isinstance(heartbeat, RecognitionHeartbeat)
    assert heartbeat.settled_ms == pytest.approx(len(audio) / 32, abs=1)


def test_a_riva_stream_gets_its_finals_too(tmp_path):
    tables = [
        "[drain]\ngrace_s = 0\nflush_s = 3600\n[riva]\nenabled = true\n",
        model("ears", "scripted-asr"),
    ]
    raw = {"encoding": riva_audio_pb2.LINEAR_PCM, "sample_rate_hertz": 16_000}
    request, requests, responses = riva_asr_pb2.StreamingRecognizeRequest, queue.SimpleQueue(), []
    requests.put(request(streaming_config={"config": raw, "interim_results": True}))
    requests.put(request(audio_content=speech(0)))
    with (
        scripted_server(tmp_path, *tables) as server,
        grpc.insecure_channel(server.address, DIRECT) as channel,
    ):
        stub = riva_asr_pb2_grpc.RivaSpeechRecognitionStub(channel)
        call = stub.StreamingRecognize(iter(requests.get, None))
        try:
            assert not next(r for r in call if r.results).results[0].is_final
            server.process.terminate()
            with pytest.raises(grpc.RpcError):
                responses.extend(call)
        finally:
            requests.put(None)
    assert call.code() is grpc.StatusCode.UNAVAILABLE
    assert [result for response in responses for result in response.results][-1].is_final


def test_a_flush_that_hangs_is_given_up(tmp_path):
    tables = ["[drain]\ngrace_s = 0\nflush_s = 0.2\n", model("ears", "scripted-asr")]
    with (
        scripted_server(tmp_path, *tables) as server,
        server.client.stream_recognize(config=pcm_config(endpoint_silence_ms=0)) as stream,
    ):
        stream.send(speech(0))
        until(SpeechStarted, stream)
        order(tmp_path, "ears", "always-hang")
        server.process.terminate()
        with failing("UNAVAILABLE", "DRAINING", "retry on another node"):
            list(stream)
        assert server.process.wait(60) == 0


@pytest.mark.parametrize("how", ["second signal", "end of input"])
def test_a_drain_can_be_cut_short(tmp_path, how):
    with (
        scripted_server(tmp_path, PATIENT, model("m")) as server,
        at_work(server.client, None) as stream,
    ):
        server.process.terminate()
        until(Draining, stream)
        if how == "second signal":
            server.process.send_signal(signal.SIGINT)
        else:
            server.process.stdin.close()
        with failing("UNAVAILABLE", "DRAINING"):
            list(stream)
        assert server.process.wait(60) == 0


def test_an_idle_server_lingers_only_if_it_is_asked_to(tmp_path):
    with scripted_server(tmp_path, PATIENT, model("m"), ready=False) as server:
        server.process.terminate()
        assert server.process.wait(60) == 0
    with scripted_server(tmp_path, "[drain]\nlinger_s = 3600\n", model("m")) as server:
        server.process.terminate()
        eventually(lambda: health(server.address) == "NOT_SERVING")
        with failing("UNAVAILABLE", "DRAINING"):
            server.client.synthesize("Too late.")
        assert server.worker().pid and server.process.poll() is None
