"""Speaks and transcribes with LiveKit's OpenAI plug-in, and prints what happened as JSON.

Arguments: the API's base URL, and the text. Every other setting is the plug-in's default.
"""

import asyncio
import json
import sys

from livekit import rtc
from livekit.agents.stt import SpeechEventType
from livekit.agents.utils import http_context
from livekit.plugins import openai


async def main(url, text):
    connection = {"base_url": url, "api_key": "unused"}
    async with openai.TTS(**connection).synthesize(text) as speaking:
        frames = [event.frame async for event in speaking]
    file = await openai.STT(**connection).recognize(frames)

    events, rate_hz = [], frames[0].sample_rate
    live = openai.STT(**connection, use_realtime=True)
    async with http_context.open(), live.stream() as listening:
        # The stream stays open, so only the silence can end the speech.
        for frame in [*frames, rtc.AudioFrame.create(rate_hz, 1, 2 * rate_hz)]:
            listening.push_frame(frame)
        async for event in listening:
            events.append(event)
            if event.type == SpeechEventType.FINAL_TRANSCRIPT:
                break

    return {
        "file": file.alternatives[0].text,
        "detected": events[-1].alternatives[0].text,
        "events": [event.type.value for event in events],
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
