"""The gRPC server around a node, from binding its port to a clean stop."""

import asyncio
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from antiphon.v1 import operations_pb2_grpc, recognition_pb2_grpc, synthesis_pb2_grpc
from antiphon_server import riva
from antiphon_server.config import Config
from antiphon_server.errors import CallError, Reason, StartError
from antiphon_server.node import Node
from antiphon_server.services.health import Health
from antiphon_server.services.operations import OperationsService
from antiphon_server.services.recognition import RecognitionService
from antiphon_server.services.synthesis import SynthesisService
from antiphon_server.tasks import abandonable, alongside

log = logging.getLogger(__name__)

_SERVICES = [
    "antiphon.v1.SynthesisService",
    "antiphon.v1.RecognitionService",
    "antiphon.v1.OperationsService",
    "grpc.health.v1.Health",
    reflection.SERVICE_NAME,
]


async def serve(config: Config, config_path: Path | None, *, exit_with_stdin: bool) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    node = Node(config, config_path)
    health = Health(node)
    await health.publish()
    server = _build(node, health)
    address = _bind(server, config.listen)
    await server.start()
    print(f"listening on {address}", flush=True)

    helpers = [node.run(), health.follow()]
    if exit_with_stdin:
        helpers.append(_stop_with_stdin(stop))
    try:
        await alongside(_run_until(stop, node), *helpers)
    finally:
        await server.stop(grace=0.5)  # enough for the last statuses to be sent
        reserved = sum(node.ledger.reserved.values())
        log.info("stopped, with %d bytes still reserved", reserved)


def _build(node: Node, health: Health) -> grpc.aio.Server:
    limits = node.config.limits
    largest_bytes = max(limits.max_audio_bytes, limits.max_text_bytes)
    server = grpc.aio.server(
        options=[
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            # Well above our own limits, whose errors don't look like overload.
            ("grpc.max_receive_message_length", min(4 * largest_bytes, 2**31 - 1)),
            # Meshes and SDKs ping often, and would be sent away with too_many_pings.
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", 100),
            ("grpc.http2.max_ping_strikes", 0),
            # Finds clients that vanished, whose quiet streams would otherwise stay open.
            ("grpc.keepalive_time_ms", 60_000),
        ]
    )
    # The generated base classes describe the synchronous API, so ours don't derive from them.
    services: list[tuple[Any, object]] = [
        (synthesis_pb2_grpc.add_SynthesisServiceServicer_to_server, SynthesisService(node)),
        (recognition_pb2_grpc.add_RecognitionServiceServicer_to_server, RecognitionService(node)),
        (operations_pb2_grpc.add_OperationsServiceServicer_to_server, OperationsService(node)),
        (health_pb2_grpc.add_HealthServicer_to_server, health.servicer),
        *riva.services(node),
    ]
    for add, service in services:
        add(service, server)
    reflection.enable_server_reflection([*_SERVICES, *riva.tasks_by_service(node.config)], server)
    return server


def _bind(server: grpc.aio.Server, listen: str) -> str:
    host, _, port = listen.rpartition(":")
    if not (host and port.isdigit() and int(port) < 1 << 16):
        raise StartError(f"listen must be HOST:PORT, such as 127.0.0.1:50051, not {listen!r}")
    try:
        return f"{host}:{server.add_insecure_port(listen)}"
    except RuntimeError:
        raise StartError(
            f"can't listen on {listen}: the port is in use, or the host is not this machine"
        ) from None


async def _stop_with_stdin(stop: asyncio.Event) -> None:
    def read_to_the_end() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            pass

    await abandonable(read_to_the_end)
    stop.set()


async def _run_until(stop: asyncio.Event, node: Node) -> None:
    await stop.wait()
    node.stopping = True
    node.changes.notify()
    for call in node.calls.live.values():
        call.interrupt(CallError(Reason.DRAINING, "the server stopped; retry on another node"))
    await node.calls.changes.until(lambda: not node.calls.live)
