"""A call that kills workers is found, and nobody else pays for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from antiphon_client import SynthesisAudio, SynthesisConfig
from antiphon_server.errors import Death
from antiphon_server.scheduling.blame import DEATHS_ALONE_OF_ANY_KIND, Suspicion
from antiphon_server.supervision.link import WorkerLostError
from tests.support.scripted import (
    at_work,
    audio_of,
    expected_pcm,
    failing,
    model,
    order,
    scripted_server,
    until,
)


def deaths_until_guilty(death, *, suspects=1, on_trial=False):
    suspicion = Suspicion()
    for count in range(1, 100):
        suspicion.witness(WorkerLostError(death, suspects, on_trial, job_age_s=1))
        if suspicion.guilty:
            return count
    return None


def test_only_deaths_that_a_call_had_to_itself_convict_it():
    assert deaths_until_guilty(Death.OWN) == 3
    assert deaths_until_guilty(Death.MEMORY, on_trial=True) == 3
    assert deaths_until_guilty(Death.OUTSIDE) == DEATHS_ALONE_OF_ANY_KIND
    assert deaths_until_guilty(Death.OWN, suspects=2) is None
    assert deaths_until_guilty(Death.OWN, suspects=0) is None
    assert deaths_until_guilty(Death.MEMORY) is None


@pytest.mark.parametrize(("second_after_s", "accused"), [(5, True), (3600, False)])
def test_a_crowd_is_tried_only_if_memory_soon_runs_out_again(second_after_s, accused):
    suspicion = Suspicion()
    suspicion.witness(WorkerLostError(Death.MEMORY, 30, False, job_age_s=1))
    assert not suspicion.accused
    suspicion.witness(WorkerLostError(Death.MEMORY, 30, False, job_age_s=second_after_s))
    assert suspicion.accused is accused


def test_crashing_texts_do_not_fail_the_model_and_a_retry_restarts_nothing(tmp_path):
    with scripted_server(tmp_path, model("m")) as server:
        with at_work(
            server.client, SynthesisConfig(seed=2, priority="PRIORITY_BATCH")
        ) as bystander:
            for text in ("CRASH", "CRASH too"):
                with failing("INTERNAL", "POISON_REQUEST", "died"):
                    server.client.synthesize(text)
            order(tmp_path, "m", "always-go")
            assert audio_of(bystander) == expected_pcm(2, 4)
        assert (restarts := server.worker().restarts) >= 6

        with failing("INTERNAL", "POISON_REQUEST", "within the last"):
            server.client.synthesize("CRASH", SynthesisConfig(seed=5, request_id="again"))
        heard = []
        with failing("INTERNAL", "POISON_REQUEST", "within the last"):
            text = "Hello.\n\nCRASH too"
            heard.extend(server.client.stream_synthesize(text, SynthesisConfig(seed=2)))
        assert audio_of(heard) == expected_pcm(2, 5)
        assert server.worker().restarts == restarts


@pytest.mark.slow
def test_a_paced_call_that_outgrows_memory_is_told_from_the_stream_beside_it(tmp_path):
    with scripted_server(tmp_path, model("m")) as server, ThreadPoolExecutor() as pool:
        paced = SynthesisConfig(seed=1, max_lead_ms=500)
        with server.client.stream_synthesize("x" * 120, paced) as innocent:
            begun = until(SynthesisAudio, innocent)
            rest = pool.submit(list, innocent)
            with failing("INTERNAL", "POISON_REQUEST", "host_ram"):
                list(server.client.stream_synthesize("LEAK " + "y" * 280, paced))
            assert audio_of(begun + rest.result()) == expected_pcm(1, 120)
        assert server.worker().restarts == 3
        assert server.client.synthesize("Hi.").audio
