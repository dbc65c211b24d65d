"""Runs the makers' package alone, under its own interpreter, as its documentation shows.

    python makers.py CHECKPOINT CASES_JSON RESULTS_NPZ

A case holds the arguments of the package's `generate_*` method, with a `seed`, and perhaps a
`ref_audio` that is the path of a NumPy array.
"""

import json
import sys

import numpy as np
import torch

from antiphon_workers.engines.qwen3_tts_official.package import import_qwen_tts


def faulty_tensors(tts, folder):
    """Those that the makers' loader finds missing, unexpected or of the wrong shape."""
    from transformers import PreTrainedModel

    faults = []
    for model, path in (
        (tts.model, folder),
        (tts.model.speech_tokenizer.model, f"{folder}/speech_tokenizer"),
    ):
        load = PreTrainedModel.from_pretrained.__func__
        report = load(type(model), path, dtype="auto", output_loading_info=True)[1]
        faults += [str(fault) for kind in report.values() for fault in kind]
    return faults


def main(folder, cases, results_path):
    tts = import_qwen_tts().Qwen3TTSModel.from_pretrained(folder, dtype=torch.float32)
    generate = {
        "custom_voice": tts.generate_custom_voice,
        "voice_design": tts.generate_voice_design,
        "base": tts.generate_voice_clone,
    }[tts.model.tts_model_type]
    vocoder = tts.model.speech_tokenizer.model.decoder
    decoded = []
    vocoder.register_forward_hook(lambda _, inputs, output: decoded.append(inputs[0][0].T))

    results = {"faulty_tensors": faulty_tensors(tts, folder)}
    for number, case in enumerate(json.loads(cases)):
        if "ref_audio" in case:
            case["ref_audio"] = np.load(case["ref_audio"]), 24_000
        decoded.clear()
        torch.manual_seed(case.pop("seed", 0))
        (results[f"audio_{number}"],), _ = generate(**case)
        # Up to 300 frames, the package decodes all its codes in one call.
        (results[f"codes_{number}"],) = decoded
    np.savez(results_path, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
