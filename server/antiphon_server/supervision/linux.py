"""All that is specific to Linux: control groups, and who inherits or outlives a process."""

import ctypes
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that affinity and the control group's quota allow."""
    quotas = [text.split() for text in _settings(root, "", "cpu.max")]
    quotas += map(
        list,
        zip(
            _settings(root, "cpu", "cpu.cfs_quota_us"),
            _settings(root, "cpu", "cpu.cfs_period_us"),
            strict=False,
        ),
    )
    # Rounded down, since a thread too many gets the whole group throttled.
    limits = [int(quota) // int(period) for quota, period in quotas if quota.isdigit()]
    return max(1, min([len(os.sched_getaffinity(0)), *limits]))


def usable_memory_bytes(root: Path = Path("/")) -> int:
    limits = [
        *_settings(root, "", "memory.max"),
        *_settings(root, "memory", "memory.limit_in_bytes"),
    ]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent dies."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def _settings(root: Path, controller: str, name: str) -> Iterator[str]:
    """A setting's value in this process's group and each above it; no controller means v2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if controller in controllers.split(","):
            for folder in (Path(group), *Path(group).parents):
                path = root / "sys/fs/cgroup" / controller / folder.relative_to("/") / name
                if path.exists():
                    yield path.read_text().strip()
