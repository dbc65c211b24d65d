"""A worker's processes, and waiting for them to go and to come back."""

import psutil

from antiphon.v1.operations_pb2 import WORKER_STATE_READY
from tests.support.harness import eventually

RESTART_S = 600


def engine_core(worker_pid):
    children = psutil.Process(worker_pid).children()
    (core,) = [child for child in children if "EngineCore" in child.name()]
    return core


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def assert_gone(processes):
    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(map(running, processes)), timeout_s=30)


def wait_for_a_new_worker(server, old_pid, model=None):
    def replaced():
        worker = server.worker(model)
        return worker.pid != old_pid and worker.state == WORKER_STATE_READY

    eventually(replaced, RESTART_S)
