"""A worker process: `python -m antiphon_workers FOLDER` serves on a socket in that folder."""

import faulthandler
import logging
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

import grpc

from antiphon.worker.v1 import worker_pb2_grpc
from antiphon_workers.service import WorkerService


def main(folder: Path) -> None:
    faulthandler.enable()
    # The coordinator asks for stacks before it kills. Linux offers a signal to this thread first.
    faulthandler.register(signal.SIGUSR2, all_threads=False)
    faulthandler.register(signal.SIGUSR1)
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("antiphon_workers").setLevel(logging.INFO)
    # A result needs the interpreter lock to reach the socket; by default it could wait 5 ms.
    sys.setswitchinterval(0.0005)

    service = WorkerService(folder / "step")
    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", -1)])
    worker_pb2_grpc.add_WorkerServiceServicer_to_server(
        cast(worker_pb2_grpc.WorkerServiceServicer, service), server
    )
    server.add_insecure_port(f"unix:{folder / 'socket'}")
    server.start()
    try:
        service.run_engine()
    except BaseException:
        logging.exception("the engine is dead")
        os._exit(1)  # a normal exit would wait for its threads


if __name__ == "__main__":
    main(Path(sys.argv[1]))
