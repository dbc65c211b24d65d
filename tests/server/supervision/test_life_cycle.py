import os
import signal
import subprocess
import sys
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from antiphon.v1.operations_pb2 import WORKER_STATE_CRASH_LOOP, WORKER_STATE_STARTING
from antiphon_client import SynthesisConfig
from antiphon_server.supervision.restarts import Backoff
from tests.support.harness import WITH_PLUGINS, antiphon, eventually
from tests.support.scripted import at_work, failing, model, order, ready_again, scripted_server


def serving(server, name):
    with grpc.insecure_channel(server.address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=name)
        )
    return reply.status == reply.SERVING


def alive(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def test_a_crash_loop_is_reported_leaves_others_serving_and_can_end(tmp_path):
    broken = order(tmp_path, "broken", "always-exit-in-load")
    tables = model("good"), model("broken")
    with scripted_server(tmp_path, *tables, ready=False) as server:
        eventually(lambda: server.worker("broken").state == WORKER_STATE_CRASH_LOOP)
        eventually(lambda: serving(server, ""))
        assert serving(server, "good") and not serving(server, "broken")
        assert server.client.synthesize("Hi.").audio
        with failing("UNAVAILABLE", "MODEL_NOT_READY", "crash loop"):
            server.client.synthesize("Hi.", SynthesisConfig(model="broken"))
        status = antiphon("status", "--server", server.address).stdout
        assert "exited with code 3" in status and "the weights would not load" in status
        assert "[broken/0] the weights would not load" in server.log

        broken.unlink()
        ready_again(server, "broken", 5)
        assert serving(server, "broken")


def test_a_start_that_hangs_is_not_serving_then_times_out_with_its_stack(tmp_path):
    order(tmp_path, "m", "hang-in-load")
    table = model("m", start_timeout_s=5, log_file="logs/m.log")
    with scripted_server(tmp_path, table, ready=False) as server:
        assert server.worker().state == WORKER_STATE_STARTING and not serving(server, "")
        with failing("UNAVAILABLE", "MODEL_NOT_READY", "starting"):
            server.client.synthesize("Hi.")
        assert "start_timeout_s" in ready_again(server, "m", 1).last_error
        assert "in on_load" in (tmp_path / "logs/m.log").read_text()
        assert "in on_load" not in server.log


@pytest.mark.parametrize("with_keeper", [False, True])
def test_a_worker_that_is_stopped_while_it_starts_is_replaced(tmp_path, with_keeper):
    hang = order(tmp_path, "m", "hang-in-load")
    with scripted_server(tmp_path, model("m", liveness_timeout_s=1.5), ready=False) as server:
        eventually(lambda: not hang.exists())
        worker = psutil.Process(server.worker().pid)
        for process in [worker, worker.parent()][: 1 + with_keeper]:
            process.suspend()
        assert "was stopped" in ready_again(server, "m", 1).last_error


def test_the_server_stops_though_a_worker_and_its_keeper_are_stopped(tmp_path):
    with scripted_server(tmp_path, model("m")) as server:
        tree = psutil.Process(server.process.pid).children(recursive=True)
        for process in tree:
            process.suspend()
        server.process.terminate()
        assert server.process.wait(60) == 0 and not alive(tree)


def test_a_model_that_loads_but_says_nothing_fails_warm_up(tmp_path):
    with scripted_server(tmp_path, model("m", options={"silent": True}), ready=False) as server:
        assert "only silence" in eventually(lambda: server.worker().last_error)
        assert not serving(server, "")


def test_nothing_outlives_a_killed_coordinator_and_another_starts_cleanly(tmp_path):
    with scripted_server(tmp_path, model("m"), model("frozen")) as server:
        server.client.synthesize("SPAWN")
        folder = Path(psutil.Process(server.worker("m").pid).cmdline()[-1])
        assert folder.stat().st_mode & 0o777 == 0o700
        os.kill(server.worker("frozen").pid, signal.SIGSTOP)
        tree = psutil.Process(server.process.pid).children(recursive=True)
        assert len(tree) == 5  # two keepers, two workers and a grandchild
        server.process.kill()
        eventually(lambda: not alive(tree), timeout_s=5)
        assert not folder.exists()
    (tmp_path / "antiphon.toml").write_text(f'listen = "{server.address}"\n' + model("m"))
    command = [
        sys.executable,
        "-m",
        "antiphon_server",
        "--config",
        tmp_path / "antiphon.toml",
        "--exit-with-stdin",
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | WITH_PLUGINS
    ) as again:
        assert server.address in again.stdout.readline().decode()
        eventually(lambda: serving(server, ""))
    assert again.returncode == 0


@pytest.mark.parametrize("victim", ["worker", "keeper"])
def test_a_lost_workers_tree_is_gone_before_its_memory_is_reserved_again(tmp_path, victim):
    with scripted_server(tmp_path, model("m")) as server:
        if victim == "worker":
            server.client.synthesize("SPAWN")
        worker = psutil.Process(server.worker().pid)
        tree = [worker, *worker.children()]
        assert len(tree) == (2 if victim == "worker" else 1)
        (worker if victim == "worker" else worker.parent()).kill()
        ready_again(server, "m", 1)
        assert not alive(tree)
        assert server.client.get_status().ledger[0].reserved_bytes == 256 << 20


def test_stopping_leaves_no_process_and_no_reservation(tmp_path):
    with scripted_server(tmp_path, model("m")) as server:
        tree = psutil.Process(server.process.pid).children(recursive=True)
        with at_work(server.client, None):
            pass
    assert server.process.returncode == 0 and not alive(tree)
    assert "with 0 bytes still reserved" in server.log and "Traceback" not in server.log


def test_a_second_server_does_not_share_the_port(tmp_path):
    with scripted_server(tmp_path, model("m"), ready=False) as server:
        second = antiphon(
            "serve", "--listen", server.address, "--config", tmp_path / "antiphon.toml"
        )
    assert second.returncode == 1 and "port is in use" in second.stderr


def test_restarts_back_off_until_a_stable_run():
    backoff, delays = Backoff(), []
    for _ in range(2000):
        backoff.record(served_s=0, finished_work=False)
        delays.append(backoff.delay_s)
    assert delays[:4] == [0, 0.1, 0.2, 0.4] and delays[-1] == 30 and backoff.crash_looping
    backoff.record(served_s=60, finished_work=False)
    assert backoff.delay_s == 0 and not backoff.crash_looping
