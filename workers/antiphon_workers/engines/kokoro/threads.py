"""Runs the generator's tasks on the worker's threads."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait

from antiphon_workers.engines.kokoro.decoding import Tasks


class Threads:
    """The calling thread is one of them. NumPy and ONNX Runtime release the interpreter's lock."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._helpers = ThreadPoolExecutor(max(count - 1, 1), "generator")

    def run(self, tasks: Tasks) -> None:
        waiting = deque(tasks)

        def work() -> None:
            while True:
                try:
                    task = waiting.popleft()
                except IndexError:
                    return
                task()

        helpers = [self._helpers.submit(work) for _ in range(min(self.count, len(tasks)) - 1)]
        try:
            work()
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
