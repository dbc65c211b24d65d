"""Small pieces of structured concurrency that asyncio leaves out."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")


async def alongside(
    main: Coroutine[Any, Any, Result], *helpers: Coroutine[Any, Any, object]
) -> Result:
    """Run helpers for as long as `main` runs."""
    async with _task_group() as group:
        result = group.create_task(main)
        tasks = [group.create_task(helper) for helper in helpers]
        await asyncio.wait([result])
        for task in tasks:
            task.cancel()
    return result.result()


async def together(*work: Coroutine[Any, Any, Result]) -> list[Result]:
    """Like `asyncio.gather`, but nothing outlives the call."""
    async with _task_group() as group:
        tasks = [group.create_task(part) for part in work]
    return [task.result() for task in tasks]


@asynccontextmanager
async def _task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group whose first error is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__


async def abandonable(work: Callable[[], Result]) -> Result:
    """Like `asyncio.to_thread`, but the process may exit without waiting, as for a download."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class Changes:
    """Lets tasks wait for conditions on state that plain synchronous code changes."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()  # wakes those now waiting, though it is cleared at once
        self._event.clear()

    async def next(self) -> None:
        await self._event.wait()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.next()
