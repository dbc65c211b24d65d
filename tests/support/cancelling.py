"""A run of cancelled streams, to look for what they leave behind."""

import asyncio

from antiphon_client import AsyncClient, SpeechStarted, SynthesisAudio
from tests.support.scripted import pcm_config, speech
from tests.support.texts import PARAGRAPH


async def cancel_streams(address: str, count: int) -> None:
    """Open streams of both kinds, and cancel each at once, at its start, or at work."""
    audio = speech(0)[:32_000]

    async def caller(client: AsyncClient, numbers: range) -> None:
        for number in numbers:
            if number % 2:
                stream = client.stream_synthesize(PARAGRAPH)
            else:
                stream = client.stream_recognize(config=pcm_config())
                stream.send(audio)
            async with stream:
                if number % 3:
                    async for event in stream:
                        if number % 3 == 1 or isinstance(event, SynthesisAudio | SpeechStarted):
                            break
                else:
                    await asyncio.sleep(0.001)

    async with AsyncClient(address) as client:
        await asyncio.gather(*(caller(client, range(first, count, 4)) for first in range(4)))
