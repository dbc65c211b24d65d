"""No client keeps the event loop, however much it has at hand."""

import asyncio
import itertools
import time
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest

from antiphon_server.calls.script import Script
from antiphon_server.config import Limits
from antiphon_server.frontends.wyoming.connection import Connection
from antiphon_server.ports.connections import Connections
from antiphon_server.ports.intake import Intake
from antiphon_server.ports.pacing import Pacer, Turns
from antiphon_server.text.pronunciations import Pronunciations
from antiphon_server.text.segmenter import Segmenter
from tests.support.crowding import wyoming_line


async def a_connection():
    return await Connections(Intake(lambda: 1 << 30, Limits), lambda: 10).admit(1, 0)


async def test_a_long_read_is_parsed_over_many_rounds_and_not_while_paused(monkeypatch):
    protocol, transport = Mock(), Mock(is_closing=lambda: False)
    pacer, data = Pacer(await a_connection(), protocol, 1000, Turns()), bytes(range(250)) * 400
    pacer.connection_made(transport)
    now = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: now + protocol.data_received.call_count)
    pacer.data_received(data)
    assert protocol.data_received.call_count == transport.pause_reading.call_count == 1
    pacer.pause_reading()
    for _ in range(5):
        await asyncio.sleep(0)
    assert protocol.data_received.call_count == 1
    pacer.resume_reading()
    await asyncio.sleep(0)
    assert protocol.data_received.call_count == 2
    for _ in range(200):
        await asyncio.sleep(0)
    assert b"".join(call.args[0] for call in protocol.data_received.call_args_list) == data
    assert transport.resume_reading.call_count == 1


async def test_other_work_runs_between_a_wyoming_clients_events():
    socket, reader = await a_connection(), asyncio.StreamReader()
    reader.feed_data(wyoming_line("unknown") * 100)
    node = SimpleNamespace(config=SimpleNamespace(limits=Limits()))
    connection = Connection(
        SimpleNamespace(node=node, intake=socket.intake), socket, reader, Mock()
    )
    for _ in range(100):
        other = asyncio.create_task(_nothing())
        await connection.receive()
        assert other.done()


async def _nothing(*_):
    pass


@pytest.mark.parametrize("piece", ["! A", "! a "])
def test_the_phrases_under_way_in_a_text_are_found_in_linear_time(monkeypatch, piece):
    lookups, look_up = itertools.count(), Pronunciations._goes_on
    monkeypatch.setattr(Pronunciations, "_goes_on", lambda *a: next(lookups) < 0 or look_up(*a))
    pronunciations, text = Pronunciations({piece * 24 + "b": "x", "!": "y"}), piece * 333
    assert pronunciations.inside_phrases(text)
    assert next(lookups) <= 2 * len(text)


async def test_other_work_runs_while_a_text_that_is_dear_to_cut_is_cut(monkeypatch):
    pronunciations = Pronunciations({"! A" * 33 + "b": "x", "!": "y"})
    script = Script(
        Segmenter(300, pronunciations), Mock(), Limits(), MagicMock(), Mock(until=_nothing), Mock()
    )
    ticks = itertools.count(time.monotonic())
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    reading, seen = asyncio.create_task(script.read_whole("! A" * 333)), [0]
    while not reading.done():
        await asyncio.sleep(0)
        seen.append(len(script.items))
    assert seen[-1] > 300 and max(b - a for a, b in itertools.pairwise(seen)) < 70
