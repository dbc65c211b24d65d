"""faster-whisper on the very weights that the server runs, converted without torch."""

import json
import shutil
import tomllib
from importlib import resources
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def download(source: str, engine: str = "whisper") -> Path:
    manifest = resources.files(f"antiphon_workers.engines.{engine}") / "engine.toml"
    pinned = tomllib.loads(manifest.read_text())["pinned"][source]
    files = list(pinned["files"])
    return Path(snapshot_download(source, revision=pinned["revision"], allow_patterns=files))


def write_ctranslate2(source: Path, target: Path, quantization: str) -> None:
    """Write the folder that CTranslate2's own converter would, from a Transformers checkpoint."""
    from ctranslate2.specs import WhisperSpec  # The heavy suite's environment only downloads.

    config = json.loads((source / "config.json").read_bytes())
    generation = json.loads((source / "generation_config.json").read_bytes())
    tensors = load_file(source / "model.safetensors")

    def linear(spec, *names):
        weights = [tensors[f"{name}.weight"] for name in names]
        spec.weight = np.concatenate(weights)
        zeros = np.zeros(len(weights[0]), weights[0].dtype)
        spec.bias = np.concatenate([tensors.get(f"{name}.bias", zeros) for name in names])

    def norm(spec, name):
        spec.gamma, spec.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def attention(spec, name, groups):
        norm(spec.layer_norm, f"{name}_layer_norm")
        for part, group in zip(spec.linear, groups, strict=True):
            linear(part, *(f"{name}.{kind}_proj" for kind in group))

    sides = "encoder", "decoder"
    model = WhisperSpec(*(config[f"{s}_{n}"] for s in sides for n in ("layers", "attention_heads")))
    for side in sides:
        spec = getattr(model, side)
        spec.position_encodings.encodings = tensors[f"model.{side}.embed_positions.weight"]
        norm(spec.layer_norm, f"model.{side}.layer_norm")
        for number, layer in enumerate(spec.layer):
            name = f"model.{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", ["qkv", ["out"]])
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", ["q", "kv", ["out"]])
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(model.encoder.conv1, "model.encoder.conv1")
    linear(model.encoder.conv2, "model.encoder.conv2")
    embeddings = tensors["model.decoder.embed_tokens.weight"]
    model.decoder.embeddings.weight = model.decoder.projection.weight = embeddings

    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    model.register_vocabulary([tokenizer.id_to_token(token) for token in range(len(embeddings))])
    model.config.suppress_ids = generation["suppress_tokens"]
    model.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    model.config.alignment_heads = generation["alignment_heads"]
    model.config.lang_ids = sorted(generation["lang_to_id"].values())
    model.validate()
    model.optimize(quantization=quantization)
    model.save(str(target))
    shutil.copy(source / "tokenizer.json", target)
    bands = {"feature_size": config["num_mel_bins"]}
    (target / "preprocessor_config.json").write_text(json.dumps(bands))
