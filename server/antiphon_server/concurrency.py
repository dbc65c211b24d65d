"""Small pieces of structured concurrency that asyncio leaves out."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Result = TypeVar("Result")


async def alongside(
    main: Coroutine[Any, Any, Result], *helpers: Coroutine[Any, Any, object]
) -> Result:
    """Run helpers for as long as `main` runs."""
    result = asyncio.create_task(main)
    await _join([result], [asyncio.create_task(helper) for helper in helpers])
    return result.result()


async def together(*work: Coroutine[Any, Any, Result]) -> list[Result]:
    """Like `asyncio.gather`, but nothing outlives the call."""
    tasks = [asyncio.create_task(part) for part in work]
    await _join(tasks, [])
    return [task.result() for task in tasks]


async def _join(wanted: list[asyncio.Task[Any]], helpers: list[asyncio.Task[Any]]) -> None:
    """Wait for the wanted tasks or for anybody's error, then end them all.

    A `TaskGroup` would wrap the error, and would drop a cancellation that came at the same time.
    """
    tasks, settled = wanted + helpers, asyncio.get_running_loop().create_future()

    def ended(task: asyncio.Task[Any]) -> None:
        failed = task.cancelled() or task.exception() is not None
        if not settled.done() and (failed or all(each.done() for each in wanted)):
            # Of those that end together, the first in order is heard.
            settled.set_result([each for each in tasks if each.done()])

    for task in tasks:
        task.add_done_callback(ended)
    try:
        for task in await settled if wanted else ():
            task.result()
    finally:
        if running := [task for task in tasks if task.cancel()]:
            await despite_cancellation(asyncio.gather(*running, return_exceptions=True))


async def despite_cancellation(work: asyncio.Future[Any]) -> None:
    """Let work finish, and only then pass on a cancellation, or else its own error."""
    cancellation = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancellation = error
    failure = work.exception()
    if outcome := cancellation or failure:
        raise outcome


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


_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def take_turn() -> None:
    """Pause between slices of long work. However many tasks do so, the loop runs one a round."""
    async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(0)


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
