"""The relay counts each RPC's messages, however HTTP/2 frames them and TCP cuts those."""

import asyncio
from unittest.mock import Mock

from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_server.config import Limits
from antiphon_server.frontends.grpc import http2
from antiphon_server.frontends.grpc.relay import Inflows, Relay
from antiphon_server.ports.connections import Connections
from antiphon_server.ports.intake import Intake

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def frame(kind, flags, stream, payload):
    return http2.Frame(kind, flags, stream, len(payload)).head() + payload


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=4),
    st.integers(1, 30),
    st.none() | st.integers(0, 12),
    st.integers(1, 50),
)
def test_every_byte_is_passed_on_and_counted_until_it_is_taken(sizes, per_frame, padding, per_read):
    messages = b"".join(b"\0" + size.to_bytes(4) + b"\1" * size for size in sizes)
    data = b"".join(
        frame(http2.DATA, 0, 1, piece)
        if padding is None
        else frame(http2.DATA, http2.PADDED, 1, bytes([padding]) + piece + bytes(padding))
        for piece in pieces(messages, per_frame)
    )
    opening = PREFACE + frame(http2.HEADERS, 0, 1, b"ab")

    async def check():
        intake, inflows = Intake(lambda: 1 << 30, Limits), Inflows()
        relay = Relay(await Connections(intake, lambda: 10).admit(1, 0), "", inflows)
        relay._server = server = Mock(is_closing=lambda: False)
        relay.connection_made(Mock())
        sent = opening + frame(http2.CONTINUATION, http2.END_HEADERS, 1, b"c") + data
        for piece in pieces(sent, per_read):
            relay.data_received(piece)
        (inflow,) = inflows.values()
        tag = http2.last_header(1, "antiphon-inflow", inflow.key)
        passed = b"".join(call.args[0] for call in server.write.call_args_list)
        assert passed == opening + frame(http2.CONTINUATION, 0, 1, b"c") + tag + data
        assert inflows.find([("antiphon-inflow", "forged"), ("antiphon-inflow", inflow.key)])
        assert not intake.arriving
        for size in sizes:
            before = intake.held_bytes
            inflow.take()
            assert before - intake.held_bytes == 5 + size
        for piece in pieces(frame(http2.HEADERS, http2.END_STREAM, 1, b"status"), per_read):
            relay.respond(piece)
        assert not inflows and intake.held_bytes == 0

    asyncio.run(check())
