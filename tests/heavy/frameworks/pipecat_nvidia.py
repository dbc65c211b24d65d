"""Speaks and transcribes with Pipecat's NVIDIA services, and prints what happened as JSON.

Arguments: the server's address, and the text. Every other setting is the services' default.
"""

import asyncio
import json
import sys

from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.services.nvidia.stt import NvidiaSegmentedSTTService, NvidiaSTTService
from pipecat.services.nvidia.tts import NvidiaTTSService, NvidiaTTSSynthesisMode
from pipecat.workers.runner import WorkerRunner

RATE_HZ = 16_000


async def run(service, inputs, last):
    """The frames that come out of a pipeline of one service, up to the first of the kind `last`."""
    params = PipelineParams(audio_in_sample_rate=RATE_HZ, audio_out_sample_rate=RATE_HZ)
    worker = PipelineWorker(Pipeline([service]), params=params, enable_rtvi=False)
    worker.set_reached_downstream_filter((frames.Frame,))
    outputs, errors = [], []

    @worker.event_handler("on_pipeline_started")
    async def send(worker, _):
        await worker.queue_frames(inputs)

    @worker.event_handler("on_frame_reached_downstream")
    async def collect(worker, frame):
        outputs.append(frame)
        if isinstance(frame, last):
            await worker.queue_frame(frames.EndFrame())

    @worker.event_handler("on_pipeline_error")
    async def fail(worker, frame):
        errors.append(frame.error)
        await worker.cancel()

    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()
    assert not errors, errors
    return outputs


async def speak(connection, text, mode):
    settings = NvidiaTTSService.Settings(synthesis_mode=mode)
    # Otherwise Pipecat takes 3 s without audio, as on a busy machine, for the end.
    service = NvidiaTTSService(**connection, settings=settings, stop_frame_timeout_s=60)
    reply = [
        frames.LLMFullResponseStartFrame(),
        *(frames.LLMTextFrame(f"{word} ") for word in text.split()),
        frames.LLMFullResponseEndFrame(),
    ]
    outputs = await run(service, reply, frames.TTSStoppedFrame)
    return b"".join(f.audio for f in outputs if isinstance(f, frames.TTSAudioRawFrame))


async def hear(service, inputs):
    outputs = await run(service, inputs, frames.TranscriptionFrame)
    return " ".join(f.text for f in outputs if isinstance(f, frames.TranscriptionFrame))


def microphone(pcm):
    return [
        frames.InputAudioRawFrame(pcm[start : start + 3200], RATE_HZ, 1)
        for start in range(0, len(pcm), 3200)
    ]


async def main(address, text):
    connection = {"server": address, "use_ssl": False}
    per_sentence = await speak(connection, text, NvidiaTTSSynthesisMode.PER_SENTENCE)
    stitched = await speak(connection, text, NvidiaTTSSynthesisMode.STITCHED)
    turn = [
        frames.VADUserStartedSpeakingFrame(),
        *microphone(stitched),
        frames.VADUserStoppedSpeakingFrame(),
    ]
    silence = bytes(2 * RATE_HZ)
    return {
        "streaming": await hear(NvidiaSTTService(**connection), microphone(per_sentence + silence)),
        "segmented": await hear(NvidiaSegmentedSTTService(**connection), turn),
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
