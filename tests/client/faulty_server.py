"""A stand-in server that breaks one promise at a time, which the real one can't be made to do."""

import hashlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.rpc import error_details_pb2, status_pb2

from antiphon.v1 import operations_pb2 as operations
from antiphon.v1 import operations_pb2_grpc, profile_pb2, recognition_pb2_grpc, synthesis_pb2_grpc
from antiphon.v1.recognition_pb2 import StreamRecognizeResponse
from antiphon.v1.synthesis_pb2 import StreamSynthesizeResponse

RATE = 8000
CHUNK = b"\x00\x10\x00\xf0" * (RATE // 20)  # 100 ms


@contextmanager
def faulty_server(fault=""):
    with ThreadPoolExecutor(8) as threads:
        server = grpc.server(threads)
        node = _Node(fault)
        synthesis_pb2_grpc.add_SynthesisServiceServicer_to_server(node, server)
        recognition_pb2_grpc.add_RecognitionServiceServicer_to_server(node, server)
        operations_pb2_grpc.add_OperationsServiceServicer_to_server(node, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


def _refuse(context):
    status = status_pb2.Status(code=grpc.StatusCode.RESOURCE_EXHAUSTED.value[0], message="full")
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason="OVERLOADED", domain="antiphon"))
    context.set_trailing_metadata(
        [("grpc-status-details-bin", status.SerializeToString()), ("grpc-retry-pushback-ms", "250")]
    )
    context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, status.message)


class _Node(
    synthesis_pb2_grpc.SynthesisServiceServicer,
    recognition_pb2_grpc.RecognitionServiceServicer,
    operations_pb2_grpc.OperationsServiceServicer,
):
    def __init__(self, fault):
        self.fault = fault
        self.calls = itertools.count()
        self.steps = itertools.count()
        self.cancelled = threading.Event()

    def StreamSynthesize(self, requests, context):
        config = next(requests).config
        if self.fault == "refuses":
            _refuse(context)
        if self.fault == "fails":
            context.abort(grpc.StatusCode.INTERNAL, "the engine failed")
        yield StreamSynthesizeResponse(started={"format": {"sample_rate_hz": RATE}})
        if self.fault == "is newer":
            yield StreamSynthesizeResponse.FromString(b"\xf2\x07\x00")  # An empty field 126.
        chunk = CHUNK
        if self.fault == "is silent":
            chunk = bytes(len(CHUNK))
        if self.fault == "varies":
            chunk = bytes([next(self.calls)]) + CHUNK[1:]
        yield StreamSynthesizeResponse(audio={"data": chunk})
        if config.request_id:
            self.cancelled.wait(30)
            if self.fault == "sends stale audio":
                yield StreamSynthesizeResponse(audio={"data": chunk})
            context.abort(grpc.StatusCode.CANCELLED, "cancelled")
        if self.fault == "stutters":
            time.sleep(1)
        yield StreamSynthesizeResponse(audio={"data": chunk})
        chunks = 3 if self.fault == "loses a chunk" else 2
        yield StreamSynthesizeResponse(profile=self._profile(hashlib.sha256(chunk * chunks)))

    def StreamRecognize(self, requests, context):
        next(requests)
        if self.fault == "refuses":
            _refuse(context)
        yield StreamRecognizeResponse(started={})
        for _ in requests:
            pass
        text = "" if self.fault == "is deaf" else "hello"
        yield StreamRecognizeResponse(transcript={"text": text, "is_final": True})
        yield StreamRecognizeResponse(profile=self._profile(hashlib.sha256()))

    def _profile(self, digest):
        reason = "LENGTH" if self.fault == "truncates" else "COMPLETE"
        return profile_pb2.Profile(
            finish_reason=f"FINISH_REASON_{reason}",
            total_ms=15 if self.fault == "loses time" else 10,
            stages=[{"name": "decode", "total_ms": 7.5}, {"name": "pack", "total_ms": 2.5}],
            pcm_sha256=digest.hexdigest(),
        )

    def Synthesize(self, request, context):
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "streams only")

    Recognize = ListRequests = ProfileBatch = Synthesize

    def ListModels(self, request, context):
        facts = {"ready": True, "sample_rate_hz": RATE, "deterministic": True}
        return operations.ListModelsResponse(
            models=[
                operations.Model(name="speaker", task="TASK_SYNTHESIS", **facts),
                operations.Model(name="listener", task="TASK_RECOGNITION", **facts),
            ]
        )

    def GetStatus(self, request, context):
        after = self.fault if self.cancelled.is_set() else ""
        worker = operations.WorkerStatus(
            model="speaker",
            active=int(after == "keeps the slot"),
            steps=next(self.steps) if after == "keeps working" else 0,
        )
        return operations.GetStatusResponse(
            workers=[worker],
            ledger=[{"resource": "host_ram", "reserved_bytes": 1 + (after == "leaks memory")}],
            accelerators=[{"resource": "gpu:0", "used_bytes": 3 * 2**20}],
        )

    def CancelRequest(self, request, context):
        self.cancelled.set()
        return operations.CancelRequestResponse(state="REQUEST_STATE_CANCELLED")

    def GetRequest(self, request, context):
        return operations.GetRequestResponse(
            state="REQUEST_STATE_CANCELLED", profile={"counters": {"bytes": len(CHUNK)}}
        )
