"""All that is specific to Linux: control groups, counters, and who outlives a process."""

import ctypes
import os
import re
import resource
import signal
from collections.abc import Iterator
from contextlib import suppress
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


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for memory, on the whole host."""
    with suppress(OSError):
        found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
        return int(found[1]) if found else 0
    return 0


def waited_for_a_core_s(pid: int) -> float:
    """How long a process's main thread has been ready to run while others had the cores."""
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return 0.0


def allow_most_open_files() -> None:
    """The usual soft limit, 1,024, is only for the sake of programs that still use `select`."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def most_open_files() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent dies."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def volunteer_for_oom_kill() -> None:
    """If the host runs out of memory, the kernel ends this process before any other."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def anonymous_bytes(pid: int) -> int:
    """The resident memory that no file backs. It takes microseconds, and is 0 if unknown."""
    with suppress(OSError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_bytes().split())
        return (resident - shared) * resource.getpagesize()
    return 0


def data_bytes() -> int:
    """How much of this process counts towards `RLIMIT_DATA`, with its stack."""
    return int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()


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
