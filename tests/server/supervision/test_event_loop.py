"""A busy event loop must not hold gRPC's events back."""

import subprocess
import sys

# In a process of its own, since gRPC has one poller for all the loops of a process.
ROUNDS = """
import asyncio, time, grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from antiphon_server.supervision.event_loop import EventLoop

async def main():
    server, servicer = grpc.aio.server(), health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = health_pb2_grpc.HealthStub(channel)
        watches = [stub.Watch(health_pb2.HealthCheckRequest()) for _ in range(400)]
        for watch in watches:
            await watch.read()
        for watch in watches:
            watch.cancel()
        rounds, check = 0, asyncio.ensure_future(stub.Check(health_pb2.HealthCheckRequest()))
        while not check.done():
            time.sleep(0.02)
            await asyncio.sleep(0)
            rounds += 1
        print(rounds)
    await server.stop(None)

with asyncio.Runner(loop_factory=EventLoop) as runner:
    runner.run(main())
"""


def test_a_call_behind_a_thousand_events_does_not_wait_a_round_for_each():
    done = subprocess.run([sys.executable, "-c", ROUNDS], capture_output=True, text=True)
    assert int(done.stdout) < 300, done.stderr
