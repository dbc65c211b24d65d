"""Real Whisper under many calls of the most channels, all sent as fast as they will go."""

import re
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from antiphon.v1.common_pb2 import PRIORITY_BATCH, PRIORITY_REALTIME
from antiphon_client import AntiphonError, AudioEncoding, AudioFormat, RecognitionConfig
from antiphon_workers.models.clip import spoken_clip
from tests.support.harness import eventually, serve

RATE = 16_000
CHANNELS = 8
PRIORITIES = [PRIORITY_BATCH] * 10 + [PRIORITY_REALTIME] * 6
STEPS = 600


def test_ten_batch_and_six_realtime_calls_of_eight_channels_fit_in_the_reservation(tmp_path):
    clip = np.concatenate([spoken_clip(), spoken_clip(), np.zeros(RATE, np.float32)])
    lines = [np.resize(np.roll(clip, c * RATE // 2), 150 * RATE) for c in range(CHANNELS)]
    pcm = (np.stack(lines, axis=1) * 32767).astype("<i2").reshape(150, -1)
    encoding = AudioEncoding.AUDIO_ENCODING_PCM_S16LE
    audio_format = AudioFormat(encoding=encoding, sample_rate_hz=RATE, channels=CHANNELS)
    heard, errors = set(), []

    def read(number, stream):
        try:
            for _ in stream:
                heard.add(number)
        except AntiphonError as error:
            errors.append(error)

    model = f'[models.whisper]\nengine = "whisper"\ncapacity = {len(PRIORITIES)}'
    with serve(model, tmp_path) as server, ExitStack() as streams:
        before = server.worker()
        for number, priority in enumerate(PRIORITIES):
            config = RecognitionConfig(
                format=audio_format, priority=priority, separate_channels=True, interim_results=True
            )
            seconds = (second.tobytes() for second in pcm)
            stream = streams.enter_context(server.client.stream_recognize(seconds, config))
            threading.Thread(target=read, args=(number, stream), daemon=True).start()
        eventually(
            lambda: errors or (len(heard) == len(PRIORITIES) and server.worker().steps > STEPS), 240
        )
        assert not errors
        after = server.worker()
        status = Path(f"/proc/{after.pid}/status").read_text()
        peak_bytes = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
        ledger = {entry.resource: entry for entry in server.client.get_status().ledger}
        reserved_bytes = ledger["host_ram"].reserved_bytes
        print(f"The worker's peak was {peak_bytes >> 20} MiB, of {reserved_bytes >> 20} reserved.")
        assert after.pid == before.pid
        assert peak_bytes < reserved_bytes
