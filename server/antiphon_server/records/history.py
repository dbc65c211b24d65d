"""The live calls, and a bounded memory of those that have ended."""

from collections import OrderedDict

from antiphon_server.errors import CallError, Reason
from antiphon_server.records.record import Record


class History:
    def __init__(self, size: int) -> None:
        self.size = size
        self._live: dict[str, Record] = {}
        self._ended: OrderedDict[str, Record] = OrderedDict()

    def begin(self, record: Record) -> None:
        if record.request_id in self._live:
            raise CallError(
                Reason.REQUEST_ID_IN_USE,
                f"request_id {record.request_id!r} names a live call; choose another, or none",
            )
        self._ended.pop(record.request_id, None)
        self._live[record.request_id] = record

    def end(self, record: Record) -> None:
        if self._live.get(record.request_id) is record:
            self._ended[record.request_id] = self._live.pop(record.request_id)
            while len(self._ended) > self.size:
                self._ended.popitem(last=False)

    def find(self, request_id: str) -> Record:
        if record := self._live.get(request_id) or self._ended.get(request_id):
            return record
        raise CallError(
            Reason.UNKNOWN_REQUEST,
            f"no live call, nor any of the last {self.size} on this node, has that request_id",
        )

    def newest_first(self) -> list[Record]:
        return [*reversed(self._live.values()), *reversed(self._ended.values())]
