"""A Qwen3-ASR checkpoint with random weights, in the released format."""

import json

from tests.support.checkpoints.vocabulary import write_vocabulary
from tests.support.checkpoints.weights import BFLOAT16, Weights

LANGUAGES = ["Chinese", "English", "Cantonese", "German", "French"]

_SPECIAL_IDS = {
    "<|endoftext|>": 151643,
    "<|im_start|>": 151644,
    "<|im_end|>": 151645,
    "<|audio_start|>": 151669,
    "<|audio_end|>": 151670,
    "<|audio_pad|>": 151676,
    "<asr_text>": 151704,
}
_VOCABULARY_SIZE = 151936
_TINY_ID_SHIFT = 151643 - 400

# For a system message and one recording, this renders what the released template does.
_CHAT_TEMPLATE = (
    "<|im_start|>system\n{{ messages[0].content }}<|im_end|>\n"
    "<|im_start|>user\n<|audio_start|><|audio_pad|><|audio_end|><|im_end|>\n"
    "{{ '<|im_start|>assistant\\n' }}"
)


def write_checkpoint(folder, *, tiny=True, seed=0):
    """A tiny one, or one of the 0.6B size."""
    folder.mkdir(parents=True, exist_ok=True)
    shift = _TINY_ID_SHIFT if tiny else 0
    ids = {token: number - shift for token, number in _SPECIAL_IDS.items()}
    audio, text = _audio_config(tiny), _text_config(tiny, _VOCABULARY_SIZE - shift)
    identity = {"architectures": ["Qwen3ASRForConditionalGeneration"], "model_type": "qwen3_asr"}
    write_vocabulary(folder, ids)
    files = {
        "config.json": {
            **identity,
            "support_languages": LANGUAGES,
            "thinker_config": {
                **identity,
                "audio_config": audio,
                "text_config": text,
                "audio_start_token_id": ids["<|audio_start|>"],
                "audio_end_token_id": ids["<|audio_end|>"],
                "audio_token_id": ids["<|audio_pad|>"],
                "dtype": "bfloat16",
            },
        },
        "generation_config.json": {
            "eos_token_id": [ids["<|endoftext|>"], ids["<|im_end|>"]],
            "pad_token_id": ids["<|endoftext|>"],
            "do_sample": False,
        },
        "preprocessor_config.json": {
            "feature_extractor_type": "WhisperFeatureExtractor",
            "processor_class": "Qwen3ASRProcessor",
            "feature_size": audio["num_mel_bins"],
            "return_attention_mask": True,
        },
        "chat_template.json": {"chat_template": _CHAT_TEMPLATE},
        "tokenizer_config.json": {
            **json.loads((folder / "tokenizer_config.json").read_text()),
            "extra_special_tokens": {
                "audio_bos_token": "<|audio_start|>",
                "audio_eos_token": "<|audio_end|>",
                "audio_token": "<|audio_pad|>",
            },
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))

    weights = Weights(seed, BFLOAT16)
    _audio_tower(weights, "thinker.audio_tower", audio)
    weights.qwen3_decoder("thinker.model", text)
    # Small, or a head that is tied to them would only ever repeat the last token.
    table = "thinker.model.embed_tokens.weight"
    weights.normal(table, text["vocab_size"], text["hidden_size"], deviation=0.05)
    weights.tensors["thinker.lm_head.weight"] = weights.tensors[table]
    weights.save(folder / "model.safetensors")
    return folder


def _audio_config(tiny):
    return {
        "model_type": "qwen3_asr_audio_encoder",
        "activation_function": "gelu",
        "num_mel_bins": 128,
        "n_window": 50,
        "n_window_infer": 800,
        "downsample_hidden_size": 8 if tiny else 480,
        "d_model": 64 if tiny else 896,
        "encoder_layers": 2 if tiny else 18,
        "encoder_attention_heads": 2 if tiny else 14,
        "encoder_ffn_dim": 96 if tiny else 3584,
        "output_dim": 64 if tiny else 1024,
    }


def _text_config(tiny, vocabulary_size):
    return {
        "model_type": "qwen3",
        "vocab_size": vocabulary_size,
        "hidden_size": 64 if tiny else 1024,
        "intermediate_size": 128 if tiny else 3072,
        "num_hidden_layers": 2 if tiny else 28,
        "num_attention_heads": 4 if tiny else 16,
        "num_key_value_heads": 2 if tiny else 8,
        "head_dim": 32 if tiny else 128,
        "max_position_embeddings": 65536,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1_000_000,
        "rope_scaling": {
            "rope_type": "default",
            "mrope_interleaved": True,
            "mrope_section": [6, 5, 5] if tiny else [24, 20, 20],
        },
        "tie_word_embeddings": True,
    }


def _audio_tower(weights, name, config):
    width, channels = config["d_model"], config["downsample_hidden_size"]
    for index, inputs in enumerate([1, channels, channels], start=1):
        weights.layer(f"{name}.conv2d{index}", channels, inputs, 3, 3, gain=2)
    weights.layer(f"{name}.conv_out", width, channels * config["num_mel_bins"] // 8, bias=False)
    for index in range(config["encoder_layers"]):
        layer = f"{name}.layers.{index}"
        for part in ("q", "k", "v", "out"):
            weights.layer(f"{layer}.self_attn.{part}_proj", width, width)
        weights.layer(f"{layer}.fc1", config["encoder_ffn_dim"], width)
        weights.layer(f"{layer}.fc2", width, config["encoder_ffn_dim"])
        weights.layer_norm(f"{layer}.self_attn_layer_norm", width)
        weights.layer_norm(f"{layer}.final_layer_norm", width)
    weights.layer_norm(f"{name}.ln_post", width)
    weights.layer(f"{name}.proj1", width, width)
    weights.layer(f"{name}.proj2", config["output_dim"], width)
