"""Samples the server's memory and step counts while a run goes on."""

import asyncio
from collections.abc import Callable, Sequence

from antiphon.v1.operations_pb2 import GetStatusResponse
from antiphon_client import AntiphonError, AsyncClient
from antiphon_client.profiler.report import Sample, WorkerSample

_PERIOD_MS = 250
# The server's step counts can be half a second old, so a rate needs a longer base than one period.
_RATE_SAMPLES = 4


async def keep_sampling(
    client: AsyncClient, samples: list[Sample], now_ms: Callable[[], float]
) -> None:
    while True:
        await asyncio.sleep((_PERIOD_MS - now_ms() % _PERIOD_MS) / 1000)
        try:
            status = await client.get_status()
        except AntiphonError:
            pass  # A hole in the plot. The measured calls say what went wrong.
        else:
            samples.append(sample(status, now_ms(), samples))


def sample(status: GetStatusResponse, at_ms: float, earlier: Sequence[Sample]) -> Sample:
    base = earlier[-_RATE_SAMPLES:][0] if earlier else None
    # By pid, because a replaced worker counts from 0 again.
    steps_before = {worker.pid: worker.steps for worker in base.workers} if base else {}
    seconds = (at_ms - base.at_ms) / 1000 if base else 0
    workers = [
        WorkerSample(
            worker=f"{w.model}/{w.replica}",
            pid=w.pid,
            rss_bytes=w.rss_bytes,
            private_bytes=w.private_bytes,
            steps=w.steps,
            steps_per_second=(w.steps - steps_before.get(w.pid, w.steps)) / seconds
            if seconds
            else 0,
            active=w.active,
            queued=w.queued,
        )
        for w in status.workers
    ]
    gpus = {gpu.resource: gpu.used_bytes for gpu in status.accelerators}
    return Sample(at_ms, workers, status.host_available_bytes, gpus)
