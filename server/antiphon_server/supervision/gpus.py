"""The GPUs, as the driver's `nvidia-smi` reports them. The coordinator never loads CUDA."""

import csv
import os
import subprocess

from antiphon.v1.operations_pb2 import Accelerator
from antiphon_server.supervision.ledger import gpu_resource

_QUERY = [
    "nvidia-smi",
    "--query-gpu=index,uuid,name,memory.total,memory.used",
    "--format=csv,noheader,nounits",
]


def accelerators() -> list[Accelerator]:
    """The GPUs that workers can see, numbered as CUDA numbers them. This blocks."""
    try:
        report = subprocess.run(_QUERY, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = list(csv.reader(report.stdout.splitlines(), skipinitialspace=True))
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        wanted = [name.strip() for name in visible.split(",") if name.strip()]
        rows = [row for name in wanted for row in rows if name == row[0] or row[1].startswith(name)]
    return [
        Accelerator(
            resource=gpu_resource(number),
            name=name,
            total_bytes=_bytes(total_mib),
            used_bytes=_bytes(used_mib),
        )
        for number, (_, _, name, total_mib, used_mib) in enumerate(rows)
    ]


def _bytes(mib: str) -> int:
    return int(mib) << 20 if mib.isdigit() else 0  # some cards answer "[N/A]"
