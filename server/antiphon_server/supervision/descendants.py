"""The processes under a keeper, found without reading every process on the machine each time."""

from collections.abc import Collection
from contextlib import suppress

import psutil


class Descendants:
    """A keeper adopts its orphans, so its tree gains a process only when a member starts one."""

    def __init__(self, keeper_pid: int) -> None:
        self._keeper_pid = keeper_pid
        self._seen: set[int] | None = None
        self._members: list[psutil.Process] = []

    def now(self) -> list[psutil.Process]:
        """This blocks."""
        pids = set(psutil.pids())
        members = [member for member in self._members if member.pid in pids]
        family = {self._keeper_pid, *(member.pid for member in members)}
        if self._seen is None or any(_is_child(pid, family) for pid in pids - self._seen):
            members = psutil.Process(self._keeper_pid).children(recursive=True)
        self._members, self._seen = members, pids
        return members


def _is_child(pid: int, parents: Collection[int]) -> bool:
    with suppress(psutil.AccessDenied):
        try:
            return psutil.Process(pid).ppid() in parents
        except psutil.NoSuchProcess:  # it may have left children of its own
            return True
    return False
