"""Switches metrics and traces on. What is off is not even imported."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from antiphon_server.calls.api import Api
from antiphon_server.concurrency import abandonable
from antiphon_server.config import Tracing
from antiphon_server.security.addresses import host_and_port

log = logging.getLogger(__name__)

_LAST_EXPORT_S = 2.0
"""A collector that is down must not hold up the server's exit."""


@asynccontextmanager
async def observing(api: Api) -> AsyncIterator[None]:
    config = api.node.config
    async with AsyncExitStack() as running:
        if config.metrics.listen:
            from antiphon_server.observability.metrics import Metrics

            metrics, address = Metrics(api), host_and_port("metrics.listen", config.metrics.listen)
            await running.enter_async_context(metrics.serving(*address))
            api.calls.observers.append(metrics.watch)
            api.access.on_refusal = metrics.refused
        if _has_collector(config.tracing):
            from antiphon_server.observability.traces import Traces

            traces = Traces(config.tracing.endpoint)
            api.calls.observers.append(traces.watch)
            running.push_async_callback(_export_the_last, traces.close)
        yield


async def _export_the_last(close: Callable[[], None]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(abandonable(close), _LAST_EXPORT_S)


def _has_collector(config: Tracing) -> bool:
    if config.endpoint:
        return True
    if not _exporter_setting("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return False
    if (protocol := _exporter_setting("PROTOCOL") or "grpc") != "grpc":
        log.warning("traces are off: they are exported over grpc, not %s", protocol)
    return protocol == "grpc"


def _exporter_setting(name: str) -> str | None:
    variables = (f"OTEL_EXPORTER_OTLP_{scope}{name}" for scope in ("TRACES_", ""))
    return next(filter(None, map(os.environ.get, variables)), None)
