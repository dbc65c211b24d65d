import os
import signal

import pytest

from antiphon.v1.operations_pb2 import WORKER_STATE_READY, WORKER_STATE_STARTING
from antiphon_server.config import Budget
from antiphon_server.errors import StartError
from antiphon_server.supervision import budget, gpus, linux
from antiphon_server.supervision.ledger import Ledger
from tests.support.gpus import card, nvidia_smi
from tests.support.harness import antiphon, eventually
from tests.support.scripted import model, order, ready_again, scripted_server

GIB = 1 << 30


@pytest.fixture
def two_gpus(tmp_path):
    small = card(name="Small Card", uuid="GPU-aaaa", total="8192", used="100")
    big = card(name="Big Card", uuid="GPU-bbbb", total="81920", used="[N/A]", slices=["MIG-cccc"])
    return nvidia_smi(tmp_path, small, big)


def test_a_configuration_that_does_not_fit_is_refused_with_the_arithmetic(tmp_path):
    (path := tmp_path / "antiphon.toml").write_text(
        '[budget]\nhost_ram = "4 GiB"\n'
        + model("a", host_ram="1.5GiB", replicas=2)
        + model("b", host_ram="2gib")
    )
    result = antiphon("serve", "--listen", "127.0.0.1:0", "--config", path, timeout=60)
    assert result.returncode == 1
    assert (
        "a (2 x 1.5GiB) + b (1 x 2.0GiB) = 5.0GiB, which is 1.0GiB over its 4.0GiB" in result.stderr
    )


def test_a_reservation_is_all_or_nothing_and_always_comes_back():
    ledger = Ledger({"host_ram": 10, "gpu:0": 4})
    with pytest.raises(InterruptedError), ledger.reserve({"host_ram": 6, "gpu:0": 3}):
        with pytest.raises(StartError, match="gpu:0"), ledger.reserve({"host_ram": 1, "gpu:0": 2}):
            pass
        assert ledger.reserved == {"host_ram": 6, "gpu:0": 3}
        raise InterruptedError
    assert ledger.reserved == {"host_ram": 0, "gpu:0": 0}


def test_each_gpu_has_an_account_and_a_missing_one_is_reported(tmp_path, two_gpus):
    tables = [
        '[budget]\ngpu_ram = { 0 = "6GiB" }\n',
        model("present", device="cuda:1", gpu_ram="10GiB"),
        model("missing", device="cuda:2"),
    ]
    with scripted_server(tmp_path, *tables, env=two_gpus, ready=False) as server:
        eventually(lambda: server.client.list_models()[0].ready)
        status = server.client.get_status()
    accounts = [
        (e.resource, e.capacity_bytes, e.reserved_bytes)
        for e in status.ledger
        if "gpu:" in e.resource
    ]
    assert accounts == [("gpu:0", 6 * GIB, 0), ("gpu:1", 80 * GIB, 10 * GIB)]
    assert [each.used_bytes for each in status.accelerators] == [100 << 20, 0]
    assert "no GPU was found for gpu:2" in status.workers[1].last_error


@pytest.mark.parametrize(
    ("visible", "names"),
    [
        ("1", ["Big Card"]),
        ("GPU-bb,0", ["Big Card", "Small Card"]),
        ("MIG-cccc", ["Big Card, MIG 1g.10gb"]),
        ("MIG-dddd", []),
        ("1,7,0", ["Big Card"]),
        ("", []),
    ],
)
def test_gpus_are_numbered_as_the_workers_will_see_them(monkeypatch, two_gpus, visible, names):
    monkeypatch.setenv("PATH", two_gpus["PATH"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [each.name for each in gpus.accelerators()] == names


@pytest.mark.parametrize("total", ["[N/A]", "[Insufficient Permissions]"])
def test_memory_that_a_gpu_does_not_report_is_unchecked_unless_budgeted(
    tmp_path, monkeypatch, total
):
    monkeypatch.setenv("PATH", nvidia_smi(tmp_path, card(total=total, used=total))["PATH"])
    demand = [("big", 1, {"gpu:0": 90 * GIB})]
    ledger = Ledger(budget.capacities(Budget()))
    ledger.check(demand)
    with ledger.reserve({"gpu:0": 90 * GIB}):
        assert ledger.reserved["gpu:0"] == 90 * GIB
    with pytest.raises(StartError, match=r"over its 10\.0GiB"):
        Ledger(budget.capacities(Budget(gpu_ram={0: "10GiB"}))).check(demand)


def test_workers_load_one_at_a_time_on_a_card(tmp_path):
    env = nvidia_smi(tmp_path, card(), card(total="[N/A]"))
    hang = order(tmp_path, "twins", "hang-in-load")
    twins = model("twins", device="cuda:0", gpu_ram="1GiB", replicas=2)
    other = model("other", device="cuda:1", gpu_ram="1GiB")
    with scripted_server(tmp_path, twins, other, env=env, ready=False) as server:

        def twins_now():
            return [server.worker("twins", replica) for replica in range(2)]

        eventually(lambda: not hang.exists() and all(worker.pid for worker in twins_now()))
        # Another card is free all the while, and has time for two whole starts.
        os.kill(ready_again(server, "other", 0).pid, signal.SIGKILL)
        ready_again(server, "other", 1)
        assert {worker.state for worker in twins_now()} == {WORKER_STATE_STARTING}
        for worker in twins_now():
            os.kill(worker.pid, signal.SIGKILL)
        eventually(lambda: {worker.state for worker in twins_now()} == {WORKER_STATE_READY})
        status = antiphon("status", "--server", server.address).stdout
    assert "gpu:1 (Test Card) doesn't report its memory" in status


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/container",
            "sys/fs/cgroup/pod/container/cpu.max": "max 100000",
            "sys/fs/cgroup/pod/container/memory.max": "max",
            "sys/fs/cgroup/pod/cpu.max": "350000 100000",
            "sys/fs/cgroup/pod/memory.max": str(GIB),
        },
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "350000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": str(GIB),
        },
    ],
    ids=["v2", "v1"],
)
def test_cores_and_memory_follow_the_control_group(tmp_path, monkeypatch, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    assert linux.usable_cores(tmp_path) == 16
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (linux.usable_cores(tmp_path), linux.usable_memory_bytes(tmp_path)) == (3, GIB)
