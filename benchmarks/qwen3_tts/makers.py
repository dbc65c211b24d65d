"""Times the makers' package alone, in float32. It runs under the package's own interpreter.

python -m benchmarks.qwen3_tts.makers CHECKPOINT TEXT FRAMES THREADS
"""

import json
import sys
import time

import psutil
import torch

from antiphon_workers.engines.qwen3_tts_official.package import import_qwen_tts


def main(checkpoint: str, text: str, frames: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    model = import_qwen_tts().Qwen3TTSModel.from_pretrained(checkpoint, dtype=torch.float32)
    request = {"text": text, "speaker": "ryan", "language": "english"}
    model.generate_custom_voice(**request, max_new_tokens=3)  # warms it up
    started_at = time.perf_counter()
    (audio,), rate_hz = model.generate_custom_voice(**request, max_new_tokens=int(frames) + 1)
    figures = {
        "seconds": time.perf_counter() - started_at,
        "audio_seconds": len(audio) / rate_hz,
        "resident_bytes": psutil.Process().memory_info().rss,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
