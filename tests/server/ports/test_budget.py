"""Who gets room in the callers' budget, and who loses it."""

import asyncio
import time
from unittest.mock import AsyncMock, Mock

import pytest

from antiphon.v1.operations_pb2 import TASK_SYNTHESIS
from antiphon.v1.synthesis_pb2 import StreamSynthesizeResponse as Response
from antiphon_server.calls.outlet import Outlet
from antiphon_server.config import Limits
from antiphon_server.errors import CallError, Reason
from antiphon_server.ports.connections import Connections
from antiphon_server.ports.intake import Arrival, Holding, Intake
from antiphon_server.records.record import Record
from antiphon_server.records.stages import Stage
from antiphon_server.scheduling.notice import DrainNotice
from antiphon_server.supervision.budget import for_callers

MIB, GIB = 1 << 20, 1 << 30


@pytest.fixture
def intake():
    limits = Limits(max_connections=16)
    return Intake(lambda: 128 * MIB, lambda: limits)


def arriving(intake, size_bytes):
    arrival = Arrival(intake)
    arrival.progress(size_bytes)
    arrival.hold(size_bytes, large=size_bytes > MIB)
    return arrival


class Stream:
    def __init__(self, since):
        self.since, self.told = since, False

    def idle_since(self):
        return self.since

    def give_way(self):
        self.told = True


def test_the_budget_shrinks_to_fit_the_host():
    sizes = [for_callers(GIB, left) for left in (16 * GIB, 1424 * MIB, -GIB)]
    assert sizes == [GIB, 512 * MIB, 128 * MIB]
    assert for_callers(MIB, 0) == MIB


def test_a_large_message_that_is_alone_fits_and_leaves_room_for_ordinary_ones(intake):
    (large := Holding(intake)).resize(500 * MIB, large=True)
    for _ in range(32):
        Holding(intake).resize(MIB)
    for size, is_large in ((2 * MIB, True), (MIB, False)):
        with pytest.raises(CallError, match="max_held_bytes"):
            Holding(intake).resize(size, large=is_large)
    large.close()
    large.resize(MIB)
    assert intake.held_bytes == 32 * MIB


def test_calls_stop_reading_far_ahead_before_the_budget_is_full(intake):
    Holding(intake).count(100 * MIB)
    assert intake.has_room_to_read_ahead(MIB) and not intake.has_room_to_read_ahead(2 * MIB)


async def test_a_large_message_takes_the_room_only_of_a_far_slower_one(intake, later):
    stalled = arriving(intake, 40 * MIB)
    await later(20)
    brisk = arriving(intake, 40 * MIB)
    await later(2)
    newcomer = arriving(intake, 40 * MIB)
    assert [bool(a.refusal) for a in (stalled, brisk, newcomer)] == [True, False, False]
    await later(8)
    newcomer.hold(57 * MIB, large=True)
    assert newcomer.refusal and not brisk.refusal


async def test_an_ordinary_call_takes_the_room_of_the_largest_unfinished_message(intake, later):
    small, largest = arriving(intake, MIB // 2), arriving(intake, MIB)
    Holding(intake).count(128 * MIB - intake.held_bytes)
    Holding(intake).resize(1000)
    assert largest.refusal.reason is Reason.OVERLOADED and not small.refusal


@pytest.mark.parametrize(("bytes_per_s", "ended"), [(1, True), (500, True), (1000, False)])
async def test_a_message_must_keep_the_least_speed_however_fast_it_began(
    intake, later, bytes_per_s, ended
):
    arrival = arriving(intake, 50 * MIB)
    arrival.progress(50 * MIB)
    for _ in range(5):
        await later(20)
        arrival.progress(20 * bytes_per_s)
    assert (arrival.refusal and arrival.refusal.reason) == (Reason.TIMED_OUT if ended else None)
    assert intake.held_bytes == (0 if ended else 50 * MIB)


async def test_time_in_which_the_server_does_not_read_is_not_held_against_the_sender(intake, later):
    arrival = arriving(intake, 1000)
    arrival.awaited = False
    await later(1000)
    arrival.expect()
    await later(29)
    assert not arrival.refusal
    await later(31)
    assert arrival.refusal


async def test_strangers_give_way_first_then_the_longest_idle_and_never_one_at_work(intake, later):
    table, names = Connections(intake, lambda: 1000), {}

    async def connect(name, *, known=True):
        connection = await table.admit(1, 1000)
        connection.abort, names[connection] = connection.closed, name
        connection.requested()
        if known:
            connection.vouch()
        await later(2)
        return connection

    for _ in range(13):
        (await connect("at work")).streams.add(Stream(None))
    (await connect("idle stream")).streams.add(stream := Stream(time.monotonic() - 1))
    await connect("idle")
    await connect("stranger", known=False)
    await later(2)
    gone = []
    for _ in range(3):
        before, admitting = set(table.staying), asyncio.create_task(connect("at work"))
        while not admitting.done():
            await later(0.1)
        admitting.result().streams.add(Stream(None))
        gone += [names[connection] for connection in before - table.staying]
    assert gone == ["stranger", "idle stream", "idle"] and stream.told
    with pytest.raises(CallError, match="max_connections"):
        await table.admit(1, 1000)
    assert (table.descriptors, intake.held_bytes) == (16, 16_000)


@pytest.mark.parametrize("use", ["fed", "at work", "playing", "none"])
async def test_only_a_stream_with_nothing_to_do_is_idle(later, use):
    async def events():
        while use == "fed":
            yield await asyncio.sleep(5)

    async def work():
        with record.stage(Stage.CLIENT_WAIT if use == "playing" else Stage.INPUT_WAIT):
            async for _ in outlet.watching(events()):
                pass
            await asyncio.Future()

    record, placement = (
        Record(TASK_SYNTHESIS),
        Mock(has_work=use == "at work", notice=DrainNotice()),
    )
    outlet = Outlet(Response, AsyncMock(), record, placement, Limits(idle_timeout_s=10))
    stream = asyncio.create_task(outlet.stream(Response(), work, Response))
    for _ in range(30):
        await later(1)
    assert stream.done() == (use == "none")
    stream.cancel()
    with pytest.raises(CallError if use == "none" else asyncio.CancelledError):
        await stream
