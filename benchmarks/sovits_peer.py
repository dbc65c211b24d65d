"""Prints the tokens a second of gsv-tts-lite's loader and loop, for `benchmarks.sovits`.

Under the engine's interpreter: python -m benchmarks.sovits_peer GPT REQUESTS POSITIONS STEPS
"""

import json
import os
import sys
import time

import torch

from antiphon_workers.engines.gpt_sovits import package


def main(path, requests, positions, steps):
    from gsv_tts.Loader import get_gpt_weights

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    config = package.Config()
    config.device, config.dtype, config.use_flash_attn = torch.device("cpu"), torch.float32, False
    # The loop ends when its cache is full. One that just fits is also its fastest setting.
    config.gpt_cache = [(1, positions + steps)]
    model = get_gpt_weights(path, config).t2s_model
    with torch.inference_mode():  # it reads the part that it hasn't yet written
        model.cuda_graph_buckets[1][0].k_cache.zero_()
        model.cuda_graph_buckets[1][0].v_cache.zero_()
    phonemes = torch.randint(700, (1, positions // 2))
    prompt = torch.randint(1024, (1, positions - positions // 2))
    features = torch.zeros(*phonemes.shape, 1024)

    prefill = model.t2s_transformer.process_prompt
    decode_starts = []

    def noted_prefill(*arguments):
        hidden = prefill(*arguments)
        decode_starts.append(time.perf_counter())
        return hidden

    model.t2s_transformer.process_prompt = noted_prefill
    tokens, decode_s, started_at = 0, 0.0, time.perf_counter()
    for _ in range(requests):
        tokens += model.infer(phonemes, prompt, features).numel()
        decode_s += time.perf_counter() - decode_starts[-1]
    whole_s = time.perf_counter() - started_at
    print(json.dumps({"decoding": tokens / decode_s, "overall": tokens / whole_s}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
