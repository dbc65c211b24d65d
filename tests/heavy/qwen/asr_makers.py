"""Runs `qwen-asr` alone in float32, and prints each case's prompt, tokens and time.

python asr_makers.py CHECKPOINT AUDIO_NPZ CASES_JSON
"""

import json
import sys
import time
from types import ModuleType

import numpy as np
import torch


def main(folder, recordings, cases):
    sys.modules["nagisa"] = ModuleType("nagisa")  # Only its forced aligner calls this.
    from qwen_asr import Qwen3ASRModel

    asr = Qwen3ASRModel.from_pretrained(folder, dtype=torch.float32)
    generate, results = asr.model.generate, []

    def record(input_ids, **arguments):
        output = generate(input_ids=input_ids, **arguments)
        tokens = output.sequences[0, input_ids.shape[1] :]
        results.append({"prompt": input_ids[0].tolist(), "tokens": tokens.tolist()})
        return output

    asr.model.generate = record
    for audio, case in zip(np.load(recordings).values(), json.loads(cases), strict=True):
        asr.max_new_tokens = case.pop("max_new_tokens")
        started_at = time.perf_counter()
        asr.transcribe((audio, 16_000), **case)
        results[-1]["seconds"] = time.perf_counter() - started_at
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
