"""An OpenTelemetry collector that keeps what it is sent."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.support.harness import eventually


class Exported(NamedTuple):
    service: str
    span: Span

    @property
    def attributes(self):
        return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in self.span.attributes}


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        for group in request.resource_spans:
            resource = {a.key: a.value.string_value for a in group.resource.attributes}
            spans = [span for scope in group.scope_spans for span in scope.spans]
            self.spans += [Exported(resource["service.name"], span) for span in spans]
        return trace_service_pb2.ExportTraceServiceResponse()

    def call(self, request_id):
        def find():
            return [e for e in self.spans if e.attributes.get("antiphon.request_id") == request_id]

        return eventually(find)[0]

    def children(self, parent):
        return [e for e in self.spans if e.span.parent_span_id == parent.span.span_id]


@contextmanager
def collecting():
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    collector.endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield collector
    server.stop(None).wait()
