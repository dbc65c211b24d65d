"""A small process that stands between the coordinator and a worker, so that nothing is left behind.

It reads the worker's launch from standard input, starts it, and prints its process id. When the
worker exits, or standard input closes for any reason (a killed coordinator included), it kills
every descendant, even one that is frozen or has left the process group. Then it removes the
worker's folder and prints the exit code. So its own end means that the whole tree is gone.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import psutil

from antiphon_server.supervision import linux


def main() -> None:
    linux.adopt_orphans()
    launch = json.loads(sys.stdin.readline())
    try:
        exit_code = _keep(launch["command"], launch["env"])
    finally:
        shutil.rmtree(launch["folder"], ignore_errors=True)
    _tell(exit_code)
    os._exit(0)  # a normal exit would wait for the thread that reads standard input


def _keep(command: list[str], env: dict[str, str]) -> int:
    worker = subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        process_group=0,
        preexec_fn=linux.die_with_parent,
    )
    _tell(worker.pid)
    # A service manager may signal every process; it is for the coordinator to drain and stop.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_kill_at_end_of_input).start()

    pid, status = os.wait()
    while pid != worker.pid:  # an adopted orphan
        pid, status = os.wait()
    with contextlib.suppress(ChildProcessError):
        while True:
            _kill_descendants()
            os.wait()
    return os.waitstatus_to_exitcode(status)


def _kill_at_end_of_input() -> None:
    sys.stdin.read()
    _kill_descendants()


def _kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _tell(number: int) -> None:
    with contextlib.suppress(BrokenPipeError):  # the coordinator may be dead
        os.write(sys.stdout.fileno(), b"%d\n" % number)


if __name__ == "__main__":
    main()
