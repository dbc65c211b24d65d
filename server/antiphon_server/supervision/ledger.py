"""The memory that workers may reserve, on the host and on each GPU, and what is set aside."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydantic import ByteSize

from antiphon_server.errors import StartError

HOST_RAM = "host_ram"


def gpu_resource(index: int) -> str:
    return f"gpu:{index}"


def readable(size_bytes: int) -> str:
    return ByteSize(size_bytes).human_readable()


class Ledger:
    def __init__(self, capacities: Mapping[str, int | None]) -> None:
        self.capacities = dict(capacities)
        """None where a GPU doesn't report its memory. Reservations there are only counted."""
        self.reserved: Counter[str] = Counter()
        self.set_aside: dict[str, int] = {}
        """The host's memory for what is not a worker, by its use. It comes out of what the workers
        leave, so it never keeps a model from starting."""

    def check(self, demands: Sequence[tuple[str, int, Mapping[str, int]]]) -> None:
        """Refuse models, given as (name, replicas, reservation), that can't all run at once."""
        for resource, capacity in self.capacities.items():
            terms = [(name, n, sizes[resource]) for name, n, sizes in demands if resource in sizes]
            total = sum(replicas * size for _, replicas, size in terms)
            if capacity is not None and total > capacity:
                sums = " + ".join(f"{name} ({n} x {readable(size)})" for name, n, size in terms)
                raise StartError(
                    f"the models don't fit in {resource}: {sums} = {readable(total)}, which is "
                    f"{readable(total - capacity)} over its {readable(capacity)}. Run fewer "
                    "models or replicas, lower their reservations, or raise [budget]."
                )

    def check_devices(self, model: str, sizes: Mapping[str, int]) -> None:
        if missing := sizes.keys() - self.capacities.keys():
            raise StartError(f"models.{model}: {_no_gpu(missing.pop())}")

    @contextmanager
    def reserve(self, sizes: Mapping[str, int]) -> Iterator[None]:
        for resource, size in sizes.items():
            if resource not in self.capacities:
                raise StartError(_no_gpu(resource))
            capacity = self.capacities[resource]
            if capacity is not None and size > (free := capacity - self.reserved[resource]):
                raise StartError(f"{resource} has {readable(free)} free, not {readable(size)}")
        self.reserved.update(sizes)
        try:
            yield
        finally:
            self.reserved.subtract(sizes)


def _no_gpu(resource: str) -> str:
    return f'no GPU was found for {resource}; set `device = "cpu"` to run without one'
