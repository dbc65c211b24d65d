"""The Qwen3-ASR of transformers, given a checkpoint in the makers' format."""

import json

import torch
from safetensors.torch import load_file, save_file
from transformers import (
    AutoTokenizer,
    Qwen3ASRConfig,
    Qwen3ASRFeatureExtractor,
    Qwen3ASRForConditionalGeneration,
)

_PREFIXES = {
    "thinker.audio_tower.proj1": "model.multi_modal_projector.linear_1",
    "thinker.audio_tower.proj2": "model.multi_modal_projector.linear_2",
    "thinker.audio_tower": "model.audio_tower",
    "thinker.model": "model.language_model",
    "thinker.lm_head": "lm_head",
}


def _their_name(name):
    prefix = next(prefix for prefix in _PREFIXES if name.startswith(prefix))
    return _PREFIXES[prefix] + name.removeprefix(prefix)


class Reference:
    def __init__(self, folder):
        self._weights_path = folder / "model.safetensors"
        self._extractor = Qwen3ASRFeatureExtractor()
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        thinker = json.loads((folder / "config.json").read_text())["thinker_config"]
        config = Qwen3ASRConfig(
            audio_config=thinker["audio_config"] | {"model_type": "qwen3_asr_encoder"},
            text_config=thinker["text_config"] | {"rope_scaling": None},
            audio_token_id=thinker["audio_token_id"],
            eos_token_id=self.tokenizer.eos_token_id,
            pad_token_id=self.tokenizer.pad_token_id,
        )
        self.model = Qwen3ASRForConditionalGeneration(config).eval()
        weights = load_file(self._weights_path)
        self._names = list(weights)
        self.model.load_state_dict({_their_name(name): weights[name] for name in weights})

    def inputs(self, recordings, contexts, answers):
        """Each answer follows its prompt. Shorter rows are padded at their end."""
        audio = self._extractor(
            recordings, sampling_rate=16_000, padding="longest", return_attention_mask=True
        )
        texts = []
        for mask, context, answer in zip(audio["attention_mask"], contexts, answers, strict=True):
            positions = self.model.model.audio_tower._post_cnn_length(
                mask.view(-1, 100).sum(1)
            ).sum()
            texts.append(
                f"<|im_start|>system\n{context}<|im_end|>\n<|im_start|>user\n<|audio_start|>"
                f"{'<|audio_pad|>' * int(positions)}<|audio_end|><|im_end|>\n"
                f"<|im_start|>assistant\n{answer}"
            )
        return {
            **self.tokenizer(texts, padding=True, padding_side="right", return_tensors="pt"),
            "input_features": audio["input_features"],
            "input_features_mask": audio["attention_mask"],
        }

    def greedy(self, audio, tokens, context="", prefix=""):
        inputs = self.inputs([audio], [context], [prefix])
        output = self.model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        return output[0, inputs["input_ids"].shape[1] :].tolist()

    def save(self):
        state = self.model.state_dict()
        weights = {name: state[_their_name(name)].to(torch.bfloat16) for name in self._names}
        save_file(weights, self._weights_path, metadata={"format": "pt"})
