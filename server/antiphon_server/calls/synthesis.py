"""One synthesis call after admission: text in, segments through a worker, audio out."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias

from antiphon.v1 import synthesis_pb2 as pb
from antiphon.v1.common_pb2 import FINISH_REASON_CANCELLED, FINISH_REASON_ERROR
from antiphon.v1.operations_pb2 import REQUEST_STATE_FINALIZING
from antiphon.v1.profile_pb2 import SegmentTrace
from antiphon.worker.v1.worker_pb2 import Cohort, LoadResponse, Spoken
from antiphon_server.calls.packer import Packer
from antiphon_server.calls.playback import Playback
from antiphon_server.calls.validation import check_event_id, check_reply, check_text
from antiphon_server.concurrency import Changes, alongside, take_turn
from antiphon_server.config import Limits
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import Samples
from antiphon_server.records.record import Record
from antiphon_server.records.stages import Stage
from antiphon_server.scheduling.placement import Placement
from antiphon_server.scheduling.synthesis import Segment, SynthesisDriver
from antiphon_server.text.segmenter import Segmenter

Response: TypeAlias = pb.StreamSynthesizeResponse

_MOST_BACKLOG = 20_000
"""Reading pauses while this many segments and markers are unsent. That is a day of speech, so
in practice a `clear` is read however much text went before it."""

_WHOLE_TEXT_BACKLOG = 64
"""Nothing follows a whole text, so it is segmented only as it is needed."""

_SLICE_CHARACTERS = 1000
"""A long text is segmented in slices, so that it neither holds up other calls nor outruns the
backlog."""


class SynthesisCall:
    def __init__(
        self,
        config: pb.SynthesisConfig,
        engine: LoadResponse,
        limits: Limits,
        record: Record,
        placement: Placement,
        send: Callable[[Response], Awaitable[None]],
        *,
        streaming: bool,
        cohort: Cohort | None = None,
    ) -> None:
        self._limits = limits
        self._record = record
        self._send = send
        self._streaming = streaming
        self._changes = Changes()
        longest = engine.max_segment_characters
        self._segmenter = Segmenter(longest) if longest else Segmenter()
        self._driver = SynthesisDriver(
            placement, engine.model, config, self._changes.notify, cohort
        )
        rate_hz = engine.model.sample_rate_hz
        self._packer = Packer(config.format, rate_hz, record, streaming=streaming)
        paced = streaming and config.HasField("max_lead_ms")
        self._playback = Playback(config.max_lead_ms / 1000 if paced else None)
        self._script: deque[Segment | Response] = deque()
        """What is still to be sent, in order: segments, and the answers to flush and clear."""
        self._current: Segment | None = None
        self._segments_made = self._segments_started = 0
        self._input_ended = False
        self._most_backlog = _MOST_BACKLOG
        record.seed = config.seed

    async def run(self, events: AsyncIterator[pb.StreamSynthesizeRequest]) -> None:
        await alongside(self._write(Stage.INPUT_WAIT), self._read(events), self._driver.run())

    async def run_whole(self, text: str) -> None:
        self._most_backlog = _WHOLE_TEXT_BACKLOG
        await alongside(self._write(Stage.PREPARE), self._read_whole(text), self._driver.run())

    async def _read_whole(self, text: str) -> None:
        await self._take_text(text)
        self._end_input()

    async def _read(self, events: AsyncIterator[pb.StreamSynthesizeRequest]) -> None:
        async for event in events:
            match event.WhichOneof("event"):
                case "text":
                    check_text(event.text.text, self._limits)
                    await self._take_text(event.text.text)
                case "flush":
                    self._queue(self._segmenter.flush())
                    flushed = pb.Flushed(id=check_event_id(event.flush.id))
                    self._script.append(Response(flushed=flushed))
                case "clear":
                    self._clear(check_event_id(event.clear.id))
                case "config":
                    raise CallError(Reason.INVALID_EVENT, "config may be sent only once")
                case _:
                    raise CallError(Reason.INVALID_EVENT, "send text, flush or clear in each event")
            del event  # it may be large, and the next long in coming
            self._changes.notify()
            await self._changes.until(self._has_room)
        self._end_input()

    async def _take_text(self, text: str) -> None:
        self._record.counters["characters"] += len(text)
        for start in range(0, len(text), _SLICE_CHARACTERS):
            if start:
                await self._changes.until(self._has_room)
                await take_turn()
            self._queue(self._segmenter.push(text[start : start + _SLICE_CHARACTERS]))

    def _has_room(self) -> bool:
        return len(self._script) < self._most_backlog

    def _end_input(self) -> None:
        self._input_ended = True
        self._queue(self._segmenter.flush())

    def _queue(self, texts: list[str]) -> None:
        segments = [Segment(number, text) for number, text in enumerate(texts, self._segments_made)]
        self._segments_made += len(segments)
        self._script.extend(segments)
        self._driver.add(segments)
        self._changes.notify()

    def _clear(self, clear_id: str) -> None:
        self._segmenter.clear()
        self._driver.clear()
        self._playback.ends_at = 0.0
        self._segments_made = self._segments_started
        if self._current:
            self._current.audio.clear()
            self._current.ending = Spoken(finish_reason=FINISH_REASON_CANCELLED)
        answers = [item for item in self._script if not isinstance(item, Segment)]
        for answer in answers:
            if answer.HasField("flushed"):
                answer.flushed.interrupted = True
        self._script = deque([*answers, Response(cleared=pb.Cleared(id=clear_id))])

    async def _write(self, lacking_text: Stage) -> None:
        while self._script or not self._input_ended:
            if not self._script:
                with self._record.stage(lacking_text):
                    await self._changes.until(lambda: self._script or self._input_ended)
                continue
            item = self._script.popleft()
            self._changes.notify()
            if isinstance(item, Segment):
                await self._write_segment(item)
            else:
                await self._send_audio(self._packer.drain())
                await self._send(item)
        self._record.enter(REQUEST_STATE_FINALIZING)
        await self._send_audio(self._packer.finish())

    async def _write_segment(self, segment: Segment) -> None:
        self._current, self._segments_started = segment, segment.number + 1
        record, packer = self._record, self._packer
        first_offset = packer.sample_offset
        trace = SegmentTrace(segment=segment.number, characters=len(segment.text))
        start = pb.SegmentStart(
            segment=segment.number, text=segment.text, sample_offset=first_offset
        )
        await self._send(Response(segment_start=start))

        while segment.audio or not segment.ending:
            await self._changes.until(lambda: segment.audio or segment.ending or segment.failure)
            if segment.audio:
                samples = await packer.resample(self._driver.take(segment))
                await self._play(segment, samples, trace)
            elif segment.failure and not segment.ending:
                raise segment.failure
        await self._play(segment, await packer.segment_tail(), trace)

        self._current, ending = None, segment.ending
        trace.start_ms, trace.end_ms = record.offset_ms(segment.created_at), record.offset_ms()
        trace.audio_seconds = (packer.sample_offset - first_offset) / packer.rate_hz
        trace.steps, trace.finish_reason = ending.steps, ending.finish_reason
        record.add_segment(trace)
        end = pb.SegmentEnd(
            segment=segment.number,
            end_sample_offset=packer.sample_offset,
            finish_reason=ending.finish_reason,
            normalized_text=ending.normalized_text,
            detail=ending.detail,
        )
        await self._send(Response(segment_end=end))

    async def _play(self, segment: Segment, samples: Samples, trace: SegmentTrace) -> None:
        """Send samples in chunks, at the pace that was asked for, until the segment is cleared."""

        def cleared() -> bool:
            return bool(segment.ending and segment.ending.finish_reason == FINISH_REASON_CANCELLED)

        size = round(self._playback.chunk_s * self._packer.rate_hz)
        for chunk in (samples[start : start + size] for start in range(0, len(samples), size)):
            seconds = len(chunk) / self._packer.rate_hz
            if wait_s := self._playback.wait_s(seconds, time.monotonic()):
                with self._record.stage(Stage.CLIENT_WAIT), suppress(TimeoutError):
                    async with asyncio.timeout(wait_s):
                        await self._changes.until(cleared)
            if cleared():
                return
            gap_s = self._playback.play(seconds, segment.created_at, time.monotonic())
            self._driver.playback_ends_at = self._playback.ends_at
            if self._streaming:
                self._record.counters["playback_gaps"] += gap_s > 0
                self._record.counters["playback_gap_ms"] += round(gap_s * 1000)
            if not trace.HasField("first_output_ms"):
                trace.first_output_ms = self._record.offset_ms()
            await self._send_audio(self._packer.encode(chunk))

    async def _send_audio(self, packing: Awaitable[bytes]) -> None:
        offset = self._packer.sample_offset
        data = await packing
        if not self._streaming:
            check_reply(self._packer.size_bytes, self._limits, "StreamSynthesize")
        if self._packer.sample_offset and (data or not self._streaming):
            self._record.output()
        if data:
            self._record.counters.update(chunks=1, bytes=len(data))
            segment = max(self._segments_started - 1, 0)
            audio = pb.SynthesisAudio(data=data, sample_offset=offset, segment=segment)
            await self._send(Response(audio=audio))


def raise_if_failed(end: pb.SegmentEnd) -> None:
    """For a caller that gets only audio, and so can't be told which segment is missing."""
    if end.finish_reason == FINISH_REASON_ERROR:
        raise CallError(Reason.ENGINE_ERROR, f"segment {end.segment} failed: {end.detail}")
