"""The memory that a configuration gives its workers on this machine."""

from antiphon_server.config import Budget
from antiphon_server.errors import StartError
from antiphon_server.supervision import gpus, linux
from antiphon_server.supervision.ledger import HOST_RAM, gpu_resource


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
