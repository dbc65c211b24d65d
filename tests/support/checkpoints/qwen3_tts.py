"""Writes a Qwen3-TTS checkpoint with random weights, in the released format. It speaks noise.

python -m tests.support.checkpoints.qwen3_tts FOLDER [--size 1b7] [--kind base] [--tiny]
"""

import argparse
import json
from pathlib import Path

from tests.support.checkpoints.qwen3_tts_codec import write_codec
from tests.support.checkpoints.vocabulary import write_vocabulary
from tests.support.checkpoints.weights import BFLOAT16, Weights

# The ids are the released model's.
_LANGUAGES = {
    "chinese": 2055,
    "english": 2050,
    "german": 2053,
    "italian": 2070,
    "portuguese": 2071,
    "spanish": 2054,
    "japanese": 2058,
    "korean": 2064,
    "french": 2061,
    "russian": 2069,
    "beijing_dialect": 2074,
    "sichuan_dialect": 2062,
}
_SPEAKERS = {
    "serena": 3066,
    "vivian": 3065,
    "uncle_fu": 3010,
    "ryan": 3061,
    "aiden": 2861,
    "ono_anna": 2873,
    "sohee": 2864,
    "eric": 2875,
    "dylan": 2878,
}
_DIALECTS = {"eric": "sichuan_dialect", "dylan": "beijing_dialect"}
_CODEC_END = 2150
_GROUPS = 16


def write_checkpoint(folder, *, size="0b6", kind="custom_voice", tiny=True, ends=True, seed=0):
    """Unless it `ends`, the model never picks its end token, and speaks until it is stopped.

    A tiny checkpoint keeps the structure of its `size`: in 1b7 the talker is wider than the code
    predictor, with a projection between them.
    """
    folder.mkdir(parents=True, exist_ok=True)
    first_special = 700 if tiny else 151_643
    text_ids = {
        "im_start_token_id": first_special + 1,
        "im_end_token_id": first_special + 2,
        "tts_pad_token_id": first_special + 28,
        "tts_bos_token_id": first_special + 29,
        "tts_eos_token_id": first_special + 30,
    }
    talker = _talker_config(size, kind, tiny)
    config = {
        "architectures": ["Qwen3TTSForConditionalGeneration"],
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_size": size,
        "tts_model_type": kind,
        "talker_config": talker,
        "transformers_version": "4.57.3",
        **text_ids,
    }
    weights = Weights(seed, BFLOAT16)
    _talker(weights, talker)
    # Tripled, the end token wins every so often. At zero it never makes the top 50.
    weights.tensors["talker.codec_head.weight"][_CODEC_END] *= 3 if ends else 0
    if kind == "base":
        config["speaker_encoder_config"] = _speaker_encoder_config(talker["hidden_size"], tiny)
        _speaker_encoder(weights, config["speaker_encoder_config"])
    weights.save(folder / "model.safetensors")

    draw = {"temperature": 0.9, "top_k": 50, "top_p": 1.0}
    generation = {"do_sample": True, "subtalker_dosample": True, "repetition_penalty": 1.05}
    generation |= draw | {f"subtalker_{key}": value for key, value in draw.items()}
    for name, content in (
        ("config.json", config),
        ("generation_config.json", generation),
        ("preprocessor_config.json", {"processor_class": "Qwen3TTSProcessor"}),
    ):
        (folder / name).write_text(json.dumps(content, indent=1))
    specials = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
    write_vocabulary(folder, {token: first_special + n for n, token in enumerate(specials)})
    write_codec(folder / "speech_tokenizer", tiny=tiny, seed=seed)
    return folder


def _decoder_config(width, layers, tiny):
    return {
        "hidden_size": width,
        "intermediate_size": 3 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": 4 if tiny else 16,
        "num_key_value_heads": 2 if tiny else 8,
        "head_dim": 32 if tiny else 128,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1_000_000,
        "num_code_groups": _GROUPS,
    }


def _talker_config(size, kind, tiny):
    narrow = 64 if tiny else 1024
    speakers = _SPEAKERS if kind == "custom_voice" else {}
    predictor = _decoder_config(narrow, 2 if tiny else 5, tiny) | {"vocab_size": 2048}
    return {
        **_decoder_config(narrow if size == "0b6" else 2 * narrow, 3 if tiny else 28, tiny),
        "code_predictor_config": predictor,
        "vocab_size": 3072,
        "text_vocab_size": 768 if tiny else 151_936,
        "text_hidden_size": 48 if tiny else 2048,
        "rope_scaling": {
            "rope_type": "default",
            "interleaved": True,
            "mrope_section": [6, 5, 5] if tiny else [24, 20, 20],
        },
        "codec_pad_id": 2148,
        "codec_bos_id": 2149,
        "codec_eos_token_id": _CODEC_END,
        "codec_think_id": 2154,
        "codec_nothink_id": 2155,
        "codec_think_bos_id": 2156,
        "codec_think_eos_id": 2157,
        "codec_language_id": _LANGUAGES,
        "spk_id": speakers,
        "spk_is_dialect": {name: _DIALECTS.get(name, False) for name in speakers},
    }


def _talker(weights, config):
    width, text_width = config["hidden_size"], config["text_hidden_size"]
    weights.qwen3_decoder("talker.model", config)
    weights.normal("talker.model.text_embedding.weight", config["text_vocab_size"], text_width)
    weights.layer("talker.text_projection.linear_fc1", text_width, text_width)
    weights.layer("talker.text_projection.linear_fc2", width, text_width)
    weights.normal("talker.model.codec_embedding.weight", config["vocab_size"], width)
    weights.layer("talker.codec_head", config["vocab_size"], width, bias=False)

    name, predictor = "talker.code_predictor", config["code_predictor_config"]
    codes, narrow = predictor["vocab_size"], predictor["hidden_size"]
    weights.qwen3_decoder(f"{name}.model", predictor)
    for index in range(_GROUPS - 1):
        # Small, since a frame sums them all, and would otherwise drown what attention adds.
        weights.normal(f"{name}.model.codec_embedding.{index}.weight", codes, width, deviation=0.25)
        weights.layer(f"{name}.lm_head.{index}", codes, narrow, bias=False)
    if narrow != width:
        weights.layer(f"{name}.small_to_mtp_projection", narrow, width)


def _speaker_encoder_config(width, tiny):
    channels = 16 if tiny else 512
    return {
        "mel_dim": 128,
        "enc_dim": width,
        "enc_channels": [channels] * 4 + [3 * channels],
        "enc_kernel_sizes": [5, 3, 3, 3, 1],
        "enc_res2net_scale": 8,
        "enc_attention_channels": channels // 4,
        "enc_se_channels": channels // 4,
    }


def _speaker_encoder(weights, config):
    def convolution(name, outputs, inputs, taps=1):
        weights.layer(f"speaker_encoder.{name}", outputs, inputs, taps)

    channels, *_, joined = config["enc_channels"]
    first_taps, *block_taps, _ = config["enc_kernel_sizes"]
    scale, squeezed = config["enc_res2net_scale"], config["enc_se_channels"]
    convolution("blocks.0.conv", channels, config["mel_dim"], first_taps)
    for index, taps in enumerate(block_taps, start=1):
        block, part = f"blocks.{index}", channels // scale
        convolution(f"{block}.tdnn1.conv", channels, channels)
        for branch in range(scale - 1):
            convolution(f"{block}.res2net_block.blocks.{branch}.conv", part, part, taps)
        convolution(f"{block}.tdnn2.conv", channels, channels)
        convolution(f"{block}.se_block.conv1", squeezed, channels)
        convolution(f"{block}.se_block.conv2", channels, squeezed)
    convolution("mfa.conv", joined, joined)
    convolution("asp.tdnn.conv", config["enc_attention_channels"], 3 * joined)
    convolution("asp.conv", joined, config["enc_attention_channels"])
    convolution("fc", config["enc_dim"], 2 * joined)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=["0b6", "1b7"], default="0b6")
    kinds = ["custom_voice", "voice_design", "base"]
    parser.add_argument("--kind", choices=kinds, default=kinds[0])
    parser.add_argument("--tiny", action="store_true")
    arguments = parser.parse_args()
    write_checkpoint(**vars(arguments), ends=arguments.tiny)
