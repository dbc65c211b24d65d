"""Speaks and transcribes with Pipecat's NVIDIA services, and prints what happened as JSON.

Arguments: the server's address, and the text. Every other setting is the services' default.
"""

import asyncio
import json
import sys

from pipecat.services.nvidia.stt import NvidiaSegmentedSTTService, NvidiaSTTService
from pipecat.services.nvidia.tts import NvidiaTTSService, NvidiaTTSSynthesisMode
from pipelines import RATE_HZ, hear, microphone, speak, turn


async def main(address, text):
    connection = {"server": address, "use_ssl": False}

    def voice(mode):
        settings = NvidiaTTSService.Settings(synthesis_mode=mode)
        # Otherwise Pipecat takes 3 s without audio, as on a busy machine, for the end.
        return NvidiaTTSService(**connection, settings=settings, stop_frame_timeout_s=60)

    per_sentence = await speak(voice(NvidiaTTSSynthesisMode.PER_SENTENCE), text)
    stitched = await speak(voice(NvidiaTTSSynthesisMode.STITCHED), text)
    silence = bytes(2 * RATE_HZ)
    return {
        "streaming": await hear(NvidiaSTTService(**connection), microphone(per_sentence + silence)),
        "segmented": await hear(NvidiaSegmentedSTTService(**connection), turn(stitched)),
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
