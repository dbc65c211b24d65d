"""Speaks and transcribes with LiveKit's NVIDIA plug-in, and prints what happened as JSON.

Arguments: the server's address, and the text. Every other setting is the plug-in's default.
"""

import asyncio
import json
import sys

from livekit import rtc
from livekit.agents.stt import SpeechEventType
from livekit.plugins import nvidia


async def main(address, text):
    tts = nvidia.TTS(server=address, use_ssl=False)
    async with tts.stream() as speaking:
        speaking.push_text(text)
        speaking.end_input()
        frames = [event.frame async for event in speaking]

    events = []
    async with nvidia.STT(server=address, use_ssl=False).stream() as listening:
        # The stream stays open, so only the silence can end the speech.
        for frame in [*frames, rtc.AudioFrame.create(tts.sample_rate, 1, 2 * tts.sample_rate)]:
            listening.push_frame(frame)
        async for event in listening:
            events.append(event)
            if event.type == SpeechEventType.END_OF_SPEECH:
                listening.end_input()

    (final,) = (e.alternatives[0] for e in events if e.type == SpeechEventType.FINAL_TRANSCRIPT)
    return {
        "voices": tts.list_voices(),
        "spoken_s": sum(frame.duration for frame in frames),
        "events": [event.type.value for event in events],
        "heard": final.text,
        "heard_until_s": final.end_time,
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
