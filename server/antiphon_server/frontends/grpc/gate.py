"""Checks a token as its RPC arrives, before any of the request is read."""

from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from antiphon_server.calls.api import Api
from antiphon_server.errors import CallError
from antiphon_server.frontends.grpc.boundary import Context, abort, caller_of, first_trailers
from antiphon_server.frontends.grpc.inflow import Inflows
from antiphon_server.security.tokens import Role

_GRPCS_OWN = "/grpc."
_OPEN_SERVICE = "/grpc.health.v1.Health/"
_ADMIN_SERVICE = "/antiphon.v1.OperationsService/"
# The exceptions are listed, so that a new operation is closed until somebody opens it.
_OPERATIONS_FOR_CALLERS = {"ListModels", "GetStatus", "ProfileBatch"}


class Gate(grpc.aio.ServerInterceptor):
    """It also guards what doesn't reach the call layer, such as reflection."""

    def __init__(self, api: Api, inflows: Inflows, *, health_alone: bool) -> None:
        self._api = api
        self._inflows = inflows
        self._health_alone = health_alone

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        method, metadata = handler_call_details.method, handler_call_details.invocation_metadata
        caller = caller_of(method, metadata, inflow := self._inflows.find(metadata))
        if inflow and method.startswith(_GRPCS_OWN):
            inflow.leave_to_grpc()
        try:
            self._api.authorize(
                caller, Role.STRANGER if self._health_alone else _needed_for(method)
            )
        except CallError as error:
            refusal = error
        else:
            return await continuation(handler_call_details)

        async def refuse(_requests: object, context: Context) -> None:
            await abort(context, refusal, first_trailers(caller))

        # Every kind of call is a stream on the wire, and this kind's request is never read.
        return grpc.stream_stream_rpc_method_handler(refuse)


def _needed_for(method: str) -> Role:
    if method.startswith(_OPEN_SERVICE):
        return Role.STRANGER
    operation = method.removeprefix(_ADMIN_SERVICE)
    return Role.CALLER if operation in (method, *_OPERATIONS_FOR_CALLERS) else Role.ADMIN
