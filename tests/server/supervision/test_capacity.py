from antiphon.v1.operations_pb2 import TASK_RECOGNITION, TASK_SYNTHESIS, Model
from antiphon_server.supervision.capacity import Gauge, Output
from tests.support.harness import eventually
from tests.support.scripted import model, order, scripted_server


def after(capacity, speeds, *, busy=1.0, interims=0.0, realtime=True, task=TASK_SYNTHESIS):
    """The capacity once a worker has made 10 s of audio at each speed."""
    gauge = Gauge(Model(task=task, sample_rate_hz=1000, realtime=realtime), 0)
    output, busy_s = Output(), 0.0
    for speed in speeds:
        if task == TASK_SYNTHESIS:
            output.spoken_samples += 10_000
        else:
            output.heard_s = output.heard_as_live_s = output.heard_s + 10
        busy_s += 10 / speed
        capacity = gauge.revise(capacity, output, busy_s, interims * busy_s, busy_s / busy)
    return capacity


def test_capacity_follows_speed_in_both_directions_but_not_one_odd_window():
    assert after(1, [10.1] * 3) == after(20, [10.1] * 3) == 6
    assert after(6, [10, 10, 100, 10, 1, 10, 11, 11, 11]) == 6


def test_only_a_worker_that_is_full_of_needed_work_loses_capacity():
    assert after(20, [10] * 3, busy=0.3) == 20
    assert after(8, [2] * 3, interims=0.7, task=TASK_RECOGNITION) == 8
    assert after(8, [4.1] * 3, task=TASK_RECOGNITION) == 2
    assert after(8, [0.5] * 3, realtime=False) == 8


def test_a_slow_warm_up_is_outgrown(tmp_path):
    slow = order(tmp_path, "m", "always-slow-warm-up")
    with scripted_server(tmp_path, model("m", capacity=None, options={"max_batch": 1})) as server:
        assert server.worker().capacity == 1 and not server.client.list_models()[0].realtime
        slow.unlink()
        eventually(lambda: server.client.synthesize("x" * 60) and server.worker().capacity > 1)
        assert server.client.list_models()[0].realtime
        assert "capacity is now" in server.log
