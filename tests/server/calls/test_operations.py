import os

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from antiphon.v1 import operations_pb2 as ops
from antiphon.v1.synthesis_pb2 import SynthesizeRequest
from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import AntiphonError, Sampling, SynthesisAudio, SynthesisConfig
from tests.support.harness import eventually
from tests.support.scripted import at_work, failing, pcm_config, speech, until

LONG = "This sentence is only here to take a while. " * 100


def states(request):
    return [ops.RequestState.Name(t.state).split("_")[-1].lower() for t in request.transitions]


def item(text, ready_step=0, **fields):
    config = SynthesisConfig(**{"model": "slow"} | fields)
    return ops.ProfileBatchItem(config=config, text=text, ready_step=ready_step)


def test_models_describe_themselves(client):
    fast, _, ears = client.list_models()
    assert (fast.name, fast.engine, fast.task) == ("fast", "scripted", ops.TASK_SYNTHESIS)
    assert fast.ready and fast.deterministic and fast.realtime
    assert fast.voices == ["Ada", "Bo", "Kurt"] and fast.languages == ["en-US", "de"]
    assert fast.capabilities.reference and not fast.capabilities.speed
    assert [(o.name, o.default_value) for o in fast.options] == [("mood", "calm"), ("gain", "1")]
    assert (ears.task, ears.limits.max_hotwords) == (ops.TASK_RECOGNITION, 3)


def test_each_model_runs_in_a_process_group_of_its_own(node, client):
    status = client.get_status()
    descendants = {child.pid for child in psutil.Process(node.process.pid).children(recursive=True)}
    assert len({worker.pid for worker in status.workers} & descendants) == 3
    for worker in status.workers:
        assert os.getpgid(worker.pid) == worker.pid
        assert 0 < worker.private_bytes <= worker.rss_bytes
        assert worker.plan.libraries["grpcio"] == grpc.__version__
    assert (status.ledger[0].resource, status.ledger[0].reserved_bytes) == ("host_ram", 1536 << 20)


def test_health_and_reflection_are_served(node):
    with grpc.insecure_channel(node.address) as channel:
        services = set(ProtoReflectionDescriptorDatabase(channel).get_services())
        ours = {f"antiphon.v1.{name}Service" for name in ("Synthesis", "Recognition", "Operations")}
        assert ours < services
        for name in ("", "fast", "ears", *ours):
            reply = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=name)
            )
            assert reply.status == reply.SERVING


def test_trailers_carry_the_timings_and_echo_the_callers_id(node):
    with grpc.insecure_channel(node.address) as channel:
        reply, call = SynthesisServiceStub(channel).Synthesize.with_call(
            SynthesizeRequest(text="A secret word."), metadata=[("x-request-id", "mesh-17")]
        )
    trailers = dict(call.trailing_metadata())
    assert trailers["x-request-id"] == "mesh-17" != reply.profile.request_id
    assert trailers["server-timing"].startswith(
        f"total;dur={reply.profile.total_ms:.1f}, first_output"
    )
    assert "mesh-17" in node.log and "secret" not in node.log


def test_a_call_passes_through_every_state_in_order(client):
    profiles = [
        client.synthesize("Hi.", SynthesisConfig(request_id="named")).profile,
        client.recognize(speech(0), pcm_config()).profile,
    ]
    assert profiles[0].request_id == "named"
    for profile in profiles:
        request = client.get_request(profile.request_id)
        assert states(request) == [
            *(
                "validated",
                "queued",
                "preparing",
                "decoding",
                "streaming",
                "finalizing",
                "completed",
            )
        ]
        times = [transition.at_ms for transition in request.transitions]
        assert times == sorted(times) and times[-1] == profile.total_ms
        assert request.profile == profile


def test_a_live_id_is_taken_and_the_history_is_bounded(client):
    with at_work(client, SynthesisConfig(request_id="taken")):
        with failing("ALREADY_EXISTS", "REQUEST_ID_IN_USE"):
            client.synthesize("Hi.", SynthesisConfig(request_id="taken"))
        for number in range(25):
            client.synthesize("Hi.", SynthesisConfig(request_id=str(number)))
        listed = [request.request_id for request in client.list_requests()]
    assert listed == ["taken", *map(str, range(24, 4, -1))]
    with failing("NOT_FOUND", "UNKNOWN_REQUEST"):
        client.get_request("4")


@pytest.mark.parametrize("how", ["CancelRequest", "cancel", "deadline"])
def test_an_ended_call_frees_its_slot_and_stops_its_work(node, client, how):
    config = SynthesisConfig(model="slow", request_id=how)
    with client.stream_synthesize(
        LONG, config, timeout_s=2 if how == "deadline" else None
    ) as stream:
        until(SynthesisAudio, stream)
        if how == "CancelRequest":
            assert client.cancel_request(how).state == ops.REQUEST_STATE_CANCELLED
            with failing("CANCELLED", "CANCELLED", "CancelRequest"):
                list(stream)
        elif how == "deadline":
            with pytest.raises(AntiphonError) as caught:
                list(stream)
            assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
    eventually(lambda: client.get_request(how).state > ops.REQUEST_STATE_COMPLETED)
    assert client.get_request(how).error_reason == (
        "TIMED_OUT" if how == "deadline" else "CANCELLED"
    )
    assert node.worker("slow").active == 0
    # Were the ended call still running, it would share this one's steps.
    assert (
        client.synthesize("Next.", SynthesisConfig(model="slow")).profile.counters["max_batch_size"]
        == 1
    )


def test_a_batch_shares_steps_and_joins_at_the_steps_given(client):
    batch = client.profile_batch([item("a" * 10), item("b" * 10, 4), item("c" * 2, 50)], seed=5)
    assert batch.steps == 4 + 10 + 2
    assert [profile.counters["max_batch_size"] for profile in batch.profiles] == [2, 2, 1]
    alone = client.synthesize("b" * 10, SynthesisConfig(model="slow", seed=5)).profile
    assert batch.profiles[1].pcm_sha256 == alone.pcm_sha256
    assert sum(stage.total_ms for stage in batch.profile.stages) == pytest.approx(batch.total_ms)


def test_a_batch_wider_than_capacity_takes_turns(client):
    batch = client.profile_batch([item("abcd") for _ in range(6)])
    assert {profile.counters["max_batch_size"] for profile in batch.profiles} == {3}
    assert (batch.steps, len({profile.seed for profile in batch.profiles})) == (8, 1)


def test_a_batchs_step_cap_affects_no_other_request(client):
    with client.stream_synthesize("z" * 60, SynthesisConfig(model="fast")) as bystander:
        items = [
            item("ab", model="fast"),
            item("abcdefgh", model="fast", sampling=Sampling(max_steps=7)),
        ]
        batch = client.profile_batch(items, max_steps=3)
        assert list(bystander)[-1].counters["tokens"] == 60
    assert dict(batch.finish_reason_counts) == {"COMPLETE": 1, "LENGTH": 1}
    assert [profile.counters["tokens"] for profile in batch.profiles] == [2, 3]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (item("Hi.", voice="nobody"), "UNKNOWN_VOICE"),
        (item("Hi.", model="fast"), "INVALID_CONFIG"),
        (item(""), "INVALID_INPUT"),
        (item("REFUSE"), "INVALID_INPUT"),
    ],
)
def test_a_bad_batch_item_is_named_by_its_index(node, client, bad, reason):
    with failing("INVALID_ARGUMENT", reason, "requests[1]"):
        client.profile_batch([item("Fine."), bad])
    assert node.worker("slow").active == 0
