"""A byte-level tokenizer with Spark-TTS's control tokens."""

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers


def make_tokenizer(semantic_codes, global_codes):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_end|>"])
    names = ["task_tts", "task_controllable_tts", "gender_0", "gender_1"]
    for part in ("content", "style_label", "global_token", "semantic_token"):
        names += [f"start_{part}", f"end_{part}"]
    counts = {
        "pitch_label": 5,
        "speed_label": 5,
        "speed_value": 11,
        "bicodec_global": global_codes,
        "bicodec_semantic": semantic_codes,
    }
    names += [f"{kind}_{number}" for kind, count in counts.items() for number in range(count)]
    # Sorted as text, so that a code can't be had by subtracting from its id.
    tokenizer.add_tokens([AddedToken(f"<|{name}|>", normalized=False) for name in sorted(names)])
    return tokenizer
