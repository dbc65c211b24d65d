"""Speaks and transcribes with Pipecat's OpenAI services, and prints what happened as JSON.

Arguments: the API's base URL, and the text. Every other setting is the services' default.
"""

import asyncio
import json
import sys

from pipecat.services.openai.stt import OpenAIRealtimeSTTService, OpenAISTTService
from pipecat.services.openai.tts import OpenAITTSService
from pipelines import RATE_HZ, hear, microphone, speak, turn


async def main(url, text):
    plain = {"base_url": url, "api_key": "unused"}
    live = plain | {"base_url": f"{url.replace('http', 'ws', 1)}/realtime"}
    # Otherwise Pipecat takes 3 s without audio, as on a busy machine, for the end.
    pcm = await speak(OpenAITTSService(**plain, stop_frame_timeout_s=60), text)
    detecting = OpenAIRealtimeSTTService(**live, turn_detection={"type": "server_vad"})
    return {
        "file": await hear(OpenAISTTService(**plain), turn(pcm)),
        "committed": await hear(OpenAIRealtimeSTTService(**live), turn(pcm)),
        "detected": await hear(detecting, microphone(pcm + bytes(4 * RATE_HZ))),
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
