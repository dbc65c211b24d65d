"""What a configuration gives its workers and its callers on this machine."""

from antiphon_server.config import Budget
from antiphon_server.errors import StartError
from antiphon_server.supervision import gpus, linux
from antiphon_server.supervision.ledger import HOST_RAM, gpu_resource

CALLERS = "callers"
"""The ledger's name for what callers can make the coordinator hold."""

_COORDINATOR_BYTES = 400 << 20
"""The process itself, and its history."""

_LEAST_FOR_CALLERS_BYTES = 128 << 20

_OWN_DESCRIPTORS = 128
_DESCRIPTORS_FOR_A_WORKER = 16
"""About twice what one takes, since a reload starts its successor beside it."""


def for_callers(wanted_bytes: int, left_bytes: int) -> int:
    """Their budget, given what is left of the host. Each byte in it may take two of memory."""
    return min(wanted_bytes, max((left_bytes - _COORDINATOR_BYTES) // 2, _LEAST_FOR_CALLERS_BYTES))


def descriptors_for_callers(workers: int) -> int:
    """The rest are kept for watching and restarting workers, for files, and for the log."""
    most = linux.most_open_files()
    return max(most - _OWN_DESCRIPTORS - workers * _DESCRIPTORS_FOR_A_WORKER, most // 4)


def capacities(budget: Budget) -> dict[str, int | None]:
    """Bytes, by the ledger's resource, or None for a GPU that doesn't tell. This blocks."""
    sizes: dict[str, int | None] = {HOST_RAM: budget.host_ram or linux.usable_memory_bytes()}
    devices = gpus.usable_cards()
    for index, device in enumerate(devices):
        sizes[gpu_resource(index)] = budget.gpu_ram.get(index, device.total_bytes)
    for index in budget.gpu_ram:
        if gpu_resource(index) not in sizes:
            raise StartError(f"budget.gpu_ram names GPU {index}, but {len(devices)} were found")
    return sizes
