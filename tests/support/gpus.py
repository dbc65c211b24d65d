"""A stand-in for nvidia-smi, which answers in the real one's formats."""

import os
import shlex


def card(
    name="Test Card",
    uuid="GPU-0000",
    total="24576",
    used="0",
    reserved=0,
    driver="580.95.05",
    capability="8.9",
    slices=(),
):
    free = str(int(total) - int(used) - reserved) if (total + used).isdigit() else total
    return locals()


def nvidia_smi(folder, *cards):
    """Write it, and return the environment in which it is found."""

    def rows(*keys):
        return [", ".join([str(n), *(each[key] for key in keys)]) for n, each in enumerate(cards)]

    listing = []
    for number, each in enumerate(cards):
        listing.append(f"GPU {number}: {each['name']} (UUID: {each['uuid']})")
        listing += [
            f"  MIG 1g.10gb     Device  {n}: (UUID: {uuid})"
            for n, uuid in enumerate(each["slices"])
        ]
    answers = {
        "-L": listing,
        "--query-gpu=index,uuid,name,memory.total,memory.used": rows(
            "uuid", "name", "total", "used"
        ),
        "--query-gpu=index,memory.free": rows("free"),
        "--query-gpu=index,driver_version": rows("driver"),
        "--query-gpu=index,compute_cap": rows("capability"),
    }
    cases = (f"{asked}) printf '%s\\n' {shlex.join(lines)};;" for asked, lines in answers.items())
    script = ["#!/bin/sh", 'case "$1" in', *cases, "*) echo 'Not a valid field.'; exit 2;;", "esac"]
    (tool := folder / "nvidia-smi").write_text("\n".join(script))
    tool.chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
