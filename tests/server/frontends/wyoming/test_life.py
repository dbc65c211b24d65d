"""The port from a server's start to its drain."""

import signal

import pytest
from wyoming.info import Describe
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop

from antiphon_client import Credentials
from antiphon_server.config import Auth, Config, Wyoming
from antiphon_server.errors import StartError
from antiphon_server.security.addresses import check_exposure
from tests.server.frontends.wyoming.clients import (
    audio_of,
    connect,
    read_to,
    recording,
    refusal,
    send,
    wyoming_server,
)
from tests.support.harness import antiphon, eventually
from tests.support.reloading import limited
from tests.support.scripted import expected_pcm, model, order, pcm_config, speech


def test_a_network_address_needs_the_ports_own_opt_in():
    exposed = Wyoming(listen="0.0.0.0:10300")
    with pytest.raises(StartError, match=r"wyoming\.allow_unauthenticated"):
        check_exposure(
            Config(wyoming=exposed, auth=Auth(allow_unauthenticated=True)), has_tokens=True
        )
    allowed = exposed.model_copy(update={"allow_unauthenticated": True})
    check_exposure(Config(wyoming=allowed), has_tokens=False)
    with pytest.raises(StartError, match="Give tokens"):
        check_exposure(Config(listen="0.0.0.0:50051", wyoming=allowed), has_tokens=False)


def test_the_flag_names_the_address_and_a_taken_port_is_explained(home, tmp_path):
    (path := tmp_path / "antiphon.toml").write_text(model("voice"))
    taken = home.wyoming.removeprefix("tcp://")
    result = antiphon("serve", "--config", path, "--listen", "127.0.0.1:0", "--wyoming", taken)
    assert result.returncode == 1 and f"wyoming.listen: can't listen on {taken}" in result.stderr


async def test_nothing_is_described_until_the_models_have_loaded(tmp_path):
    order(tmp_path, "voice", "hang-in-load")
    with wyoming_server(tmp_path, model("voice"), ready=False) as server:
        async with connect(server) as client:
            await send(client, Describe())
            assert (await refusal(client)).code == "MODEL_NOT_READY"


async def test_a_connection_must_send_its_first_event_soon(home):
    with limited(home, first_message_timeout_s=0.1):
        async with connect(home) as mute:
            assert (await refusal(mute)).code == "TIMED_OUT"


async def test_requests_outlive_their_workers_and_a_drain_and_need_no_token(tmp_path):
    tables = ("[drain]\ngrace_s = 200\n", model("voice"), model("ears", "scripted-asr"))
    how = {"env": {"ANTIPHON_AUTH_ADMIN_TOKENS": "key"}, "credentials": Credentials(token="key")}
    with wyoming_server(tmp_path, *tables, **how) as server:
        pcm = speech(1.5, 0.2)
        expected = server.client.recognize(pcm, pcm_config()).text
        async with connect(server) as mouth, connect(server) as ear, connect(server) as late:
            await send(late, Describe())
            await read_to(late, "info")
            order(tmp_path, "voice", "crash")
            await send(mouth, SynthesizeStart(), SynthesizeChunk("One. Thr"))
            events = await read_to(mouth, "audio-chunk")
            profile = server.client.get_request(server.client.list_requests()[0].request_id).profile
            order(tmp_path, "ears", "crash")
            *audio, stop = recording(pcm)
            await send(ear, *audio)
            await read_to(ear, "transcript-chunk")
            assert [worker.restarts for worker in server.client.get_status().workers] == [1, 1]

            server.process.send_signal(signal.SIGTERM)
            eventually(lambda: "draining" in server.log)
            await send(late, Synthesize("Too late."))
            assert (await refusal(late)).code == "DRAINING"
            await send(ear, stop)
            assert (await read_to(ear, "transcript"))[-1].data["text"] == expected
            await send(mouth, SynthesizeChunk("ee."), SynthesizeStop())
            assert server.process.wait(60) == 0
            events += await read_to(mouth, "synthesize-stopped")
            assert audio_of(events) == expected_pcm(profile.seed, 3, 5)
