"""Runs transformers' Parakeet in float32. For each line that names a .npy file, prints its tokens.

python parakeet_makers.py CHECKPOINT THREADS
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from transformers import ParakeetFeatureExtractor, ParakeetForTDT


def main(folder, threads):
    torch.set_num_threads(int(threads))
    model = ParakeetForTDT.from_pretrained(folder, dtype=torch.float32)
    settings = json.loads(Path(folder, "processor_config.json").read_text())["feature_extractor"]
    extractor, config = ParakeetFeatureExtractor(**settings), model.config
    # As the released generation_config.json has it. The logits of durations follow the tokens'.
    durations = [config.vocab_size + n for n in range(len(config.durations))]
    generation = {"decoder_start_token_id": config.blank_token_id, "suppress_tokens": durations}
    for line in sys.stdin:
        audio, started_at = np.load(line.strip()), time.perf_counter()
        with torch.inference_mode():
            inputs = extractor(audio, sampling_rate=16_000, return_tensors="pt")
            most = config.max_symbols_per_step * inputs.input_features.shape[1]
            output = model.generate(**inputs, **generation, max_new_tokens=most)
        seconds, moves = time.perf_counter() - started_at, output.durations[0]
        steps = zip(output.sequences[0].tolist(), (moves.cumsum(0) - moves).tolist(), strict=True)
        written = [step for step in steps if step[0] != config.blank_token_id]
        print(json.dumps([written, seconds]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
