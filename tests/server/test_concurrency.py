import asyncio

import pytest

from antiphon_server.concurrency import alongside


async def test_a_cancellation_is_not_lost_to_an_error_at_the_same_moment():
    fail, cleaned = asyncio.Event(), []

    async def main():
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(True)

    async def helper():
        await fail.wait()
        task.cancel()
        raise OSError

    task = asyncio.create_task(alongside(main(), helper()))
    fail.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert cleaned
