"""Why a call fails: a gRPC code, an `ErrorInfo` reason, and a message with the remedy."""

from enum import Enum

from grpc import StatusCode


class Reason(Enum):
    """The `google.rpc.ErrorInfo` reasons, each with its code. Their names are public."""

    INVALID_CONFIG = StatusCode.INVALID_ARGUMENT, "a field has a value that makes no sense"
    INVALID_EVENT = StatusCode.INVALID_ARGUMENT, "a stream's events are out of order"
    INVALID_AUDIO = StatusCode.INVALID_ARGUMENT, "the audio can't be decoded, or is cut off"
    INVALID_INPUT = StatusCode.INVALID_ARGUMENT, "the engine can't use this text or reference"
    UNSTREAMABLE_AUDIO = StatusCode.INVALID_ARGUMENT, "the container can't be read as a stream"
    UNKNOWN_VOICE = StatusCode.INVALID_ARGUMENT, "the model has no such voice"
    UNSUPPORTED_OPTION = StatusCode.INVALID_ARGUMENT, "the model lacks that option or language"
    LIMIT_EXCEEDED = StatusCode.INVALID_ARGUMENT, "the input or the reply is past a limit"
    UNKNOWN_MODEL = StatusCode.NOT_FOUND, "no such model is configured"
    UNKNOWN_REQUEST = StatusCode.NOT_FOUND, "no live or recent call has that id"
    REQUEST_ID_IN_USE = StatusCode.ALREADY_EXISTS, "a live call has that id"
    UNAUTHENTICATED = StatusCode.UNAUTHENTICATED, "the token is missing or wrong"
    ADMIN_REQUIRED = StatusCode.PERMISSION_DENIED, "the operation needs an admin token"
    OVERLOADED = StatusCode.RESOURCE_EXHAUSTED, "the model is at capacity"
    MODEL_NOT_READY = StatusCode.UNAVAILABLE, "the model is starting or has failed"
    WORKER_LOST = StatusCode.UNAVAILABLE, "a worker died and the call could not be resumed"
    DRAINING = StatusCode.UNAVAILABLE, "the server is shutting down"
    TIMED_OUT = StatusCode.DEADLINE_EXCEEDED, "the call ran past its deadline or a server limit"
    READER_STALLED = StatusCode.DEADLINE_EXCEEDED, "the client stopped reading"
    CANCELLED = StatusCode.CANCELLED, "the caller or CancelRequest ended it"
    POISON_REQUEST = StatusCode.INTERNAL, "the call kept killing workers"
    ENGINE_ERROR = StatusCode.INTERNAL, "the engine failed on this call"
    INTERNAL = StatusCode.INTERNAL, "a fault in the coordinator"

    def __init__(self, code: StatusCode, meaning: str) -> None:
        self.code = code
        self.meaning = meaning


class CallError(Exception):
    """Ends one call. The message names the field or cause, and what to do about it."""

    def __init__(self, reason: Reason, message: str, *, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.retry_after_s = retry_after_s


class StartError(Exception):
    """A configuration or a model is refused. The message is for the operator."""


class WorkerError(Exception):
    """A worker can't be trusted any longer and must be replaced. The message says why."""
