"""A tiny Parakeet in the released format, with random weights. What it writes is nonsense."""

import json

from tests.support.checkpoints.weights import Weights

LETTERS = "abcdefghijklmnopqrstuvwxyzабвгдαβγδ"
PIECES = [
    *("<unk>", "<|nospeech|>", "<pad>", "<|endoftext|>", "▁", ".", ",", "'", "-"),
    *LETTERS,
    *(f"▁{letter}" for letter in LETTERS),
    *("▁A", "▁M", "▁Mar", "▁mar", "tin", "ten", "▁the", "▁new", "▁York", "▁fork", "Phone"),
]
BLANK = len(PIECES)
DURATIONS = [0, 1, 2, 3, 4]
WIDTH, INNER, HEADS, LAYERS, KERNEL, CHANNELS, BANDS, PREDICTOR = 64, 96, 4, 3, 9, 16, 80, 32


def write_checkpoint(folder, *, biases=False):
    """With `biases` it is shaped like the older Parakeets, which also scale their input."""
    encoder = {
        "model_type": "parakeet_encoder",
        "attention_bias": biases,
        "convolution_bias": biases,
        "scale_input": biases,
        "conv_kernel_size": KERNEL,
        "hidden_act": "silu",
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "num_mel_bins": BANDS,
        "subsampling_conv_channels": CHANNELS,
        "subsampling_conv_kernel_size": 3,
        "subsampling_conv_stride": 2,
        "subsampling_factor": 8,
    }
    config = {
        "model_type": "parakeet_tdt",
        "encoder_config": encoder,
        "blank_token_id": BLANK,
        "decoder_hidden_size": PREDICTOR,
        "durations": DURATIONS,
        "hidden_act": "relu",
        "max_symbols_per_step": 10,
        "num_decoder_layers": 2,
        "pad_token_id": 2,
        "vocab_size": BLANK + 1,
    }
    features = {
        "feature_size": BANDS,
        "hop_length": 160,
        "n_fft": 512,
        "preemphasis": 0.97,
        "sampling_rate": 16_000,
        "win_length": 400,
    }
    files = {
        "config": config,
        "processor_config": {"feature_extractor": features},
        "tokenizer": {"model": {"vocab": {piece: token for token, piece in enumerate(PIECES)}}},
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    _weights(biases).save(folder / "model.safetensors")
    return folder


def _weights(biases):
    weights = Weights(seed=0)
    stem = "encoder.subsampling"
    weights.layer(f"{stem}.layers.0", CHANNELS, 1, 3, 3)
    for index in 2, 5:
        weights.layer(f"{stem}.layers.{index}", CHANNELS, 1, 3, 3, gain=1.4)
        weights.layer(f"{stem}.layers.{index + 1}", CHANNELS, CHANNELS, 1, 1)
    weights.layer(f"{stem}.linear", WIDTH, CHANNELS * BANDS // 8, gain=0.5 if biases else 4)
    for layer in range(LAYERS):
        _conformer(weights, f"encoder.layers.{layer}", biases)
    weights.layer("encoder_projector", PREDICTOR, WIDTH)

    weights.normal("decoder.embedding.weight", BLANK + 1, PREDICTOR)
    for name in "ih_l0", "hh_l0", "ih_l1", "hh_l1":
        weights.normal(f"decoder.lstm.weight_{name}", 4 * PREDICTOR, PREDICTOR, deviation=0.4)
        weights.normal(f"decoder.lstm.bias_{name}", 4 * PREDICTOR, deviation=0.1)
    weights.layer("decoder.decoder_projector", PREDICTOR, PREDICTOR, gain=4)
    weights.layer("joint.head", BLANK + 1 + len(DURATIONS), PREDICTOR, gain=4)
    weights.tensors["joint.head.bias"][BLANK] += 6
    weights.tensors["joint.head.bias"][BLANK + 1] -= 8  # It seldom stays on a frame.
    return weights


def _conformer(weights, name, biases):
    for norm in "feed_forward1", "self_att", "conv", "feed_forward2", "out":
        weights.layer_norm(f"{name}.norm_{norm}", WIDTH)
    for which in 1, 2:
        weights.layer(f"{name}.feed_forward{which}.linear1", INNER, WIDTH, bias=biases)
        weights.layer(f"{name}.feed_forward{which}.linear2", WIDTH, INNER, bias=biases)
    for part in "qkvo":
        weights.layer(f"{name}.self_attn.{part}_proj", WIDTH, WIDTH, bias=biases)
    weights.layer(f"{name}.self_attn.relative_k_proj", WIDTH, WIDTH, bias=False, gain=2)
    for part in "uv":
        weights.normal(f"{name}.self_attn.bias_{part}", HEADS, WIDTH // HEADS, deviation=0.5)
    weights.layer(f"{name}.conv.pointwise_conv1", 2 * WIDTH, WIDTH, 1, bias=biases)
    weights.layer(f"{name}.conv.depthwise_conv", WIDTH, 1, KERNEL, bias=biases)
    weights.layer_norm(f"{name}.conv.norm", WIDTH)
    weights.normal(f"{name}.conv.norm.running_mean", WIDTH, deviation=0.2)
    weights.scale(f"{name}.conv.norm.running_var", WIDTH, mean=0.5)
    weights.layer(f"{name}.conv.pointwise_conv2", WIDTH, WIDTH, 1, bias=biases)
