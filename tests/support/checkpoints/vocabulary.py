"""A small byte-level BPE in the files that Qwen's checkpoints have."""

import json

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

# Each of these words becomes one token, as it would be in the released vocabulary. The makers' code
# counts on that for the roles. "iPhone" and "O'Reilly" tell different ways of cutting words apart.
_SAMPLE = """assistant
user
system
Thank you for calling, and please tell me what I can do for you today.
The quick brown fox jumps over the lazy dog. Speak slowly, in a warm and low voice.
Good morning, it's an iPhone for O'Reilly. 今天天气很好。"""


def write_vocabulary(folder, special_ids):
    """`special_ids` maps tokens to ids. Unused tokens fill the ids up to them and between them."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([_SAMPLE], trainer)
    tokenizer.model.save(str(folder))

    first, last = min(special_ids.values()), max(special_ids.values())
    vocabulary = dict(sorted(tokenizer.get_vocab().items(), key=lambda item: item[1]))
    vocabulary |= {f"unused{number}": number for number in range(len(vocabulary), first)}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))

    added = {number: f"<|unused{number}|>" for number in range(first, last + 1)}
    added |= {number: token for token, number in special_ids.items()}
    config = {
        "tokenizer_class": "Qwen2Tokenizer",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "unk_token": None,
        "added_tokens_decoder": {
            number: {"content": token, "special": True, "normalized": False}
            for number, token in added.items()
        },
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=1))
