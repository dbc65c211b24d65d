"""A server of one's own: a child process on a free loopback port."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, Self

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from antiphon.v1 import operations_pb2 as operations
from antiphon.v1.operations_pb2_grpc import OperationsServiceStub
from antiphon_client.credentials import Credentials, open_channel, with_token

_ANNOUNCEMENT = "listening on "
_GIVEN_UP = (operations.WORKER_STATE_CRASH_LOOP, operations.WORKER_STATE_FAILED)
_POLL_S = 0.1
# A status measures the workers' memory, which would slow the warm-up that sets their capacity.
_POLLS_A_STATUS = 20
_ANSWER_S = 5.0
# Longer than a server that has closed its port takes to exit.
_EXIT_S = 10.0
# Longer than a server takes to stop its workers.
_STOP_S = 60.0
# A server waits for a model hub for ever, but whoever started this one should hear of it.
_OUTAGE_S = 90.0


class LocalServerError(Exception):
    """The server exited, or one of its models did not become ready."""


class LocalServer:
    """Runs a server for the length of a `with` block. It also ends if this process is killed.

    `models` is as for `antiphon serve --models`, and `env` is added to this process's environment.
    The server's log goes to `stderr`, a file or descriptor as for `subprocess.Popen`, and by
    default to this process's. If the configuration has tokens or TLS, `wait_ready` needs
    `credentials` that it accepts.
    """

    address: str
    process: subprocess.Popen[str]

    def __init__(
        self,
        config: Path | None = None,
        *,
        env: Mapping[str, str] | None = None,
        stderr: IO[Any] | int | None = None,
        credentials: Credentials | None = None,
        models: Sequence[str] = (),
    ) -> None:
        self.credentials = credentials or Credentials()
        self._config = config
        self._models = models
        self._env = env or {}
        self._stderr = stderr
        self._outage_since: float | None = None

    def __enter__(self) -> Self:
        """Start the server and wait for its address. Its models are still loading."""
        if not find_spec("antiphon_server"):
            raise LocalServerError(
                "only the client is installed; call a running server, or install all of Antiphon"
            )
        command = [sys.executable, "-m", "antiphon_server", "--listen", "127.0.0.1:0"]
        command += ["--exit-with-stdin", *(["--config", str(self._config)] if self._config else [])]
        command += ["--models", ",".join(self._models)] if self._models else []
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, **self._env},
            text=True,
            # Ctrl-C goes to the owner alone, which then stops the server in its own time.
            process_group=0,
        )
        try:
            assert self.process.stdout
            for line in self.process.stdout:
                if line.startswith(_ANNOUNCEMENT):
                    self.address = line.removeprefix(_ANNOUNCEMENT).strip()
                    return self
            raise self._exited()
        except BaseException:
            self.__exit__()
            raise

    def wait_ready(self, timeout_s: float | None = None) -> None:
        """Wait until every model is ready. A first start includes downloading them."""
        started = time.monotonic()
        polls = itertools.count()
        while (workers := self._settled_workers(next(polls) % _POLLS_A_STATUS == 0)) is None:
            if self.process.poll() is not None:
                raise self._exited()
            if timeout_s is not None and time.monotonic() - started > timeout_s:
                raise LocalServerError(f"the server was not ready after {timeout_s:g} s")
            time.sleep(_POLL_S)
        ready = {w.model for w in workers if w.state == operations.WORKER_STATE_READY}
        failures = {w.model: w.last_error for w in workers if w.model not in ready}
        if failures:
            raise LocalServerError(
                "\n".join(f"model {name} is not ready: {why}" for name, why in failures.items())
            )

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.terminate()
            assert self.process.stdin
            self.process.stdin.close()  # which stops it at once, where the signal only drains it
            try:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(_STOP_S)
            finally:
                self.process.kill()

    def _settled_workers(self, look_closely: bool) -> list[operations.WorkerStatus] | None:
        """The workers, once the server is healthy or none of them is likely ever to start."""
        with open_channel(self.address, self.credentials) as channel:
            stub = with_token(OperationsServiceStub(channel), self.credentials)
            try:
                health = HealthStub(channel).Check(HealthCheckRequest(), timeout=_ANSWER_S)
                serving = health.status == HealthCheckResponse.SERVING
                if not (serving or look_closely):
                    return None
                status = stub.GetStatus(operations.GetStatusRequest(), timeout=_ANSWER_S)
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.UNAVAILABLE:
                    raise self._unreachable(error.details()) from None
                if error.code() is grpc.StatusCode.UNAUTHENTICATED:
                    raise LocalServerError(
                        "the server is configured with tokens, so give one of them: in "
                        "`credentials`, or to a command in ANTIPHON_TOKEN"
                    ) from None
                return None
        starting = (w for w in status.workers if w.state == operations.WORKER_STATE_STARTING)
        now, cut_off = time.monotonic(), any(worker.last_error for worker in starting)
        self._outage_since = (self._outage_since or now) if cut_off else None
        hopeless = all(worker.state in _GIVEN_UP for worker in status.workers)
        hopeless |= now - (self._outage_since or now) > _OUTAGE_S
        return list(status.workers) if serving or hopeless else None

    def _unreachable(self, details: str | None) -> LocalServerError:
        """It was listening when it gave its address, so it is exiting or the handshake failed."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_S)
            return self._exited()
        return LocalServerError(
            "the server runs but can't be reached. If it is configured with TLS, give its "
            "authority, the name on its certificate and any client certificate: in `credentials`, "
            f"or to a command with the --tls-* options.\ngRPC said: {details}"
        )

    def _exited(self) -> LocalServerError:
        return LocalServerError(
            f"the server exited with status {self.process.wait()} before it was ready; "
            "its log says why"
        )
