"""Ways to make and check calls with NVIDIA's own client."""

import io
import queue
import wave
from contextlib import contextmanager

import grpc
import pytest


@contextmanager
def refused(code, *words):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value
    for word in words:
        assert word in caught.value.details()


@contextmanager
def open_stream(method):
    """A stream that stays open for the block: its responses, and a function that sends."""
    requests = queue.Queue()
    responses = method(iter(requests.get, None))
    try:
        yield responses, requests.put
    finally:
        requests.put(None)
        responses.cancel()


def wav(pcm, rate_hz=16_000):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate_hz, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()


def chunks(data, size=3200):
    return [data[start : start + size] for start in range(0, len(data), size)]
