"""The gRPC server around a node, from binding its port to a clean stop."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from antiphon.v1 import operations_pb2_grpc, recognition_pb2_grpc, synthesis_pb2_grpc
from antiphon_server.calls.operations import OperationsService
from antiphon_server.concurrency import alongside
from antiphon_server.config import Config
from antiphon_server.drain import Drain
from antiphon_server.frontends.grpc import riva
from antiphon_server.frontends.grpc.health import Health
from antiphon_server.frontends.grpc.recognition import RecognitionService
from antiphon_server.frontends.grpc.synthesis import SynthesisService
from antiphon_server.node import Node
from antiphon_server.observability.telemetry import Telemetry, observing
from antiphon_server.security import addresses
from antiphon_server.security.tokens import Gate, Tokens

log = logging.getLogger(__name__)

_SERVICES = [
    "antiphon.v1.SynthesisService",
    "antiphon.v1.RecognitionService",
    "antiphon.v1.OperationsService",
    "grpc.health.v1.Health",
    reflection.SERVICE_NAME,
]


async def serve(config: Config, config_path: Path | None, *, exit_with_stdin: bool) -> None:
    drain = Drain()
    tokens = Tokens(config.auth)
    addresses.check_exposure(config, has_tokens=tokens.required)
    node = Node(config, config_path)
    health = Health(node)
    await health.publish()
    async with observing(node) as telemetry, _health_port(config.health.listen, health):
        server = _build(node, health, tokens, telemetry)
        address = addresses.bind(server, "listen", config.listen, config.tls)
        await server.start()
        print(f"listening on {address}", flush=True)

        helpers = [node.run(), health.follow()]
        if exit_with_stdin:
            helpers.append(drain.stop_with_stdin())
        try:
            await alongside(drain.run(node), *helpers)
        finally:
            await server.stop(grace=0.5)  # enough for the last statuses to be sent
            reserved = sum(node.ledger.reserved.values())
            log.info("stopped, with %d bytes still reserved", reserved)


@asynccontextmanager
async def _health_port(listen: str | None, health: Health) -> AsyncIterator[None]:
    """Health alone and in the clear, for probes that can't speak TLS, such as Kubernetes's."""
    if listen is None:
        yield
        return
    server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
    health_pb2_grpc.add_HealthServicer_to_server(health.servicer, server)
    log.info("health is also at %s", addresses.bind(server, "health.listen", listen))
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=None)


def _build(node: Node, health: Health, tokens: Tokens, telemetry: Telemetry) -> grpc.aio.Server:
    gates = [Gate(tokens, telemetry.on_refusal)] if tokens.required else []
    limits = node.config.limits
    largest_bytes = max(limits.max_audio_bytes, limits.max_text_bytes)
    server = grpc.aio.server(
        interceptors=[*gates, *telemetry.interceptors],
        options=[
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            # Well above our own limits, whose errors don't look like overload.
            ("grpc.max_receive_message_length", min(4 * largest_bytes, 2**31 - 1)),
            # Left to grow, a stream's window takes in tens of megabytes that nobody has asked for.
            # This one carries 20 MB/s at a round trip of 50 ms.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 1 << 20),
            # Meshes and SDKs ping often, and would be sent away with too_many_pings.
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", 100),
            ("grpc.http2.max_ping_strikes", 0),
            # Finds clients that vanished, whose quiet streams would otherwise stay open.
            ("grpc.keepalive_time_ms", 60_000),
        ],
    )
    # The generated base classes describe the synchronous API, so ours don't derive from them.
    services: list[tuple[Any, object]] = [
        (synthesis_pb2_grpc.add_SynthesisServiceServicer_to_server, SynthesisService(node)),
        (recognition_pb2_grpc.add_RecognitionServiceServicer_to_server, RecognitionService(node)),
        (
            operations_pb2_grpc.add_OperationsServiceServicer_to_server,
            OperationsService(node, tokens),
        ),
        (health_pb2_grpc.add_HealthServicer_to_server, health.servicer),
        *riva.services(node),
    ]
    for add, service in services:
        add(service, server)
    reflection.enable_server_reflection([*_SERVICES, *riva.tasks_by_service(node.config)], server)
    return server
