"""The worker's end of the socket. Its threads move messages; the main thread runs the engine."""

import logging
import os
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import grpc

from antiphon.worker.v1 import worker_pb2 as pb
from antiphon_workers import loading
from antiphon_workers.runtime.engine import EngineDeadError, SetupError
from antiphon_workers.stepping import policy
from antiphon_workers.stepping.jobs import Task
from antiphon_workers.stepping.loop import StepLoop

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_HEARTBEAT_S = 0.25


class WorkerService:
    def __init__(self, note_path: Path) -> None:
        self._note_file = os.open(note_path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[pb.Event] = queue.SimpleQueue()
        self._task: Task[Any]
        self._order: policy.Order

    def run_engine(self) -> NoReturn:
        """Do all of the engine's work on this thread. An exception ends the process."""
        while True:
            self._calls.get()()

    def Load(self, request: pb.LoadRequest, context: grpc.ServicerContext) -> pb.LoadResponse:
        self._task, response = self._on_engine_thread(lambda: loading.load(request), context)
        self._order = policy.by_arrival if request.first_come_first_served else policy.by_deadline
        return response

    def WarmUp(self, request: pb.WarmUpRequest, context: grpc.ServicerContext) -> pb.WarmUpResponse:
        return self._on_engine_thread(lambda: self._task.warm_up(request.measure_capacity), context)

    def Exchange(
        self, requests: Iterator[pb.ExchangeRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.ExchangeResponse]:
        loop = StepLoop(self._task, self._order, self._events.put, self._note_file)
        self._calls.put(loop.run)
        threading.Thread(target=_read, args=(requests, loop), name="reader", daemon=True).start()
        while context.is_active():
            response = pb.ExchangeResponse()
            try:
                response.events.append(self._events.get(timeout=_HEARTBEAT_S))
                while not self._events.empty():
                    response.events.append(self._events.get())
            except queue.Empty:
                response.wants_replacement = loop.wants_replacement
            response.step_started_at, response.steps = loop.step_started_at, loop.steps
            response.busy_s, response.interim_s = loop.busy_s, loop.interim_s
            yield response

    def _on_engine_thread(
        self, work: Callable[[], Result], context: grpc.ServicerContext
    ) -> Result:
        outcome: Future[Result] = Future()

        def call() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        self._calls.put(call)
        try:
            return outcome.result()
        except SetupError as error:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        except EngineDeadError as error:
            context.abort(grpc.StatusCode.INTERNAL, str(error))
        except Exception as error:
            log.exception("the engine failed to start")
            context.abort(grpc.StatusCode.INTERNAL, f"{type(error).__name__}: {error}")


def _read(requests: Iterator[pb.ExchangeRequest], loop: StepLoop) -> None:
    try:
        for request in requests:
            loop.submit(request.commands)
    except grpc.RpcError:
        pass  # the coordinator has hung up, and is about to end this process
    except Exception:
        log.exception("a command could not be applied")
        os._exit(1)  # a worker that no longer reads would look alive while its calls hang
