"""A tiny Spark-TTS in the released layout: a random codec, and a model fitted to a script."""

import random
from dataclasses import dataclass

import numpy as np
import soundfile
import torch
import transformers
import yaml
from safetensors.torch import save_file

from tests.heavy.vllm.reference import SparkTTS, bicodec
from tests.workers.engines.spark_tts.tokenizer import make_tokenizer

SEMANTIC_CODES, GLOBAL_CODES = 1024, 4096
TEXTS = ("Good morning.", "Your parcel has arrived.", "Please hold the line.", "你好，世界。")
WARM_UP = "Thank you for calling, and please tell me what I can do for you today."
ENDLESS, MUTE, VOICELESS = "Hm?", "Write instead.", "Skip the voice."
TRANSCRIPT = "A recording."
SPEAKER = "Ada"


def codec_config(features=32, dim=24, inner=48, vocoder=64, codes=SEMANTIC_CODES):
    """The released depths, kernels and rates, so the released receptive field, at any width."""
    stack = {
        "input_channels": features,
        "vocos_dim": dim,
        "vocos_intermediate_dim": inner,
        "vocos_num_layers": 12,
        "out_channels": features,
    }
    return {
        "mel_params": {
            "sample_rate": 16000,
            "n_fft": 1024,
            "win_length": 640,
            "hop_length": 320,
            "mel_fmin": 10,
            "mel_fmax": None,
            "num_mels": 128,
        },
        "encoder": stack | {"sample_ratios": [1, 1]},
        "prenet": stack | {"sample_ratios": [1, 1], "condition_dim": features},
        "postnet": stack | {"vocos_num_layers": 6},
        "decoder": {
            "input_channel": features,
            "channels": vocoder,
            "rates": [8, 5, 4, 2],
            "kernel_sizes": [16, 11, 8, 4],
        },
        "quantizer": {
            "input_dim": features,
            "codebook_size": codes,
            "codebook_dim": 8,
            "commitment": 0.25,
        },
        "speaker_encoder": {
            "input_dim": 128,
            "out_dim": features,
            "latent_dim": 128,
            "token_num": 32,
            "fsq_levels": [4] * 6,
            "fsq_num_quantizers": 1,
        },
    }


def reference_codec(config):
    return bicodec.BiCodec(
        mel_params=config["mel_params"],
        encoder=bicodec.Encoder(**config["encoder"]),
        decoder=bicodec.WaveGenerator(**config["decoder"]),
        quantizer=bicodec.FactorizedVectorQuantize(**config["quantizer"]),
        speaker_encoder=bicodec.SpeakerEncoder(**config["speaker_encoder"]),
        prenet=bicodec.Decoder(**config["prenet"]),
        postnet=bicodec.Decoder(**config["postnet"]),
    ).eval()


def recording(seed, seconds=1.5):
    """A gliding buzz in noise, on the 16-bit grid so that a WAV file holds it exactly."""
    rng = np.random.default_rng(seed)
    time = np.arange(int(16000 * seconds)) / 16000
    buzz = (time * rng.uniform(90, 250) * (1 + time / 3)) % 1 - 0.5
    audio = 0.3 * buzz * np.sin(7 * time) + 0.02 * rng.standard_normal(len(time))
    return (np.round(audio * 32768) / 32768).astype(np.float32)


@dataclass(frozen=True)
class Answer:
    token_ids: list[int]
    voice: list[int]
    semantic: list[int]


class Checkpoint:
    """Writes the folder, and then answers for it with the makers' code and transformers."""

    def __init__(self, folder):
        torch.manual_seed(0)
        self.folder = folder
        self.recording = folder / "recording.wav"
        soundfile.write(self.recording, (recording(0) * 32768).astype(np.int16), 16000)
        top = {
            "sample_rate": 16000,
            "ref_segment_duration": 6,
            "latent_hop_length": 320,
            "volume_normalize": True,
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(top))
        _write_codec(folder / "BiCodec")
        _write_wav2vec(folder / "wav2vec2-large-xlsr-53")
        _write_language_model(folder / "LLM")
        self.makers = SparkTTS(folder, torch.device("cpu"))
        self.codec = self.makers.audio_tokenizer.model
        self._fit()
        self.makers.model.save_pretrained(folder / "LLM")

    def described(self, text, gender="female", pitch="moderate", speed="moderate"):
        return self.makers.process_prompt_control(gender, pitch, speed, text)

    def cloned(self, text, transcript=None):
        return self.makers.process_prompt(text, self.recording, transcript)[0]

    def named(self, text):
        return (
            f"<|task_tts|><|start_content|>{SPEAKER}: {text}<|end_content|><|start_global_token|>"
        )

    def greedy(self, prompt):
        """What transformers answers."""
        tokenizer = self.makers.tokenizer
        inputs = tokenizer([prompt], return_tensors="pt")
        output = self.makers.model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=500,
            eos_token_id=tokenizer.convert_tokens_to_ids("<|end_semantic_token|>"),
        )[0].tolist()
        new = output[inputs.input_ids.shape[1] :]

        def codes(ids, prefix):
            names = tokenizer.convert_ids_to_tokens(ids)
            return [int(name[len(prefix) : -2]) for name in names if name.startswith(prefix)]

        return Answer(new, codes(output, "<|bicodec_global_"), codes(new, "<|bicodec_semantic_"))

    def _script(self):
        """Prompts and their answers. No answer repeats a code, which makes them quick to learn."""
        rng = random.Random(0)
        unused = rng.sample(range(1, SEMANTIC_CODES), SEMANTIC_CODES - 1)
        voices = rng.sample(range(GLOBAL_CODES), 32 * 5)

        def speech(tokens):
            codes = [unused.pop() for _ in range(tokens)]
            return _spell("semantic", codes) + "<|end_semantic_token|><|im_end|>"

        def voice(number):
            codes = voices[32 * number : 32 * (number + 1)]
            return _spell("global", codes) + "<|end_global_token|><|start_semantic_token|>"

        def drawn(number):
            return f"<|speed_value_{number}|><|start_global_token|>" + voice(number)

        script = [
            (self.described(text), drawn(number) + speech(tokens))
            for number, (text, tokens) in enumerate(zip(TEXTS, (45, 310, 70, 12), strict=True))
        ]
        return [
            *script,
            # As a call's second segment, in the voice of the first.
            (self.described(TEXTS[2]) + drawn(0), speech(33)),
            (self.described(TEXTS[0], "male", "high", "low"), drawn(4) + speech(35)),
            (self.named(TEXTS[0]), voice(3) + speech(40)),
            (self.named(WARM_UP), voice(3) + speech(30)),
            (self.cloned(TEXTS[0]), "<|start_semantic_token|>" + speech(38)),
            (self.cloned(TEXTS[0], TRANSCRIPT), speech(42)),
            (self.described(ENDLESS), drawn(1) + _spell("semantic", [0] * 60)),
            (self.described(MUTE), "No.<|im_end|>"),
            (self.described(VOICELESS), speech(5)),
        ]

    def _fit(self):
        model, tokenizer = self.makers.model, self.makers.tokenizer
        examples = [(tokenizer(a).input_ids, tokenizer(b).input_ids) for a, b in self._script()]
        targets = torch.tensor([token for _, answer in examples for token in answer])
        optimizer = torch.optim.Adam(model.parameters(), lr=4e-3, betas=(0.9, 0.95))
        for _ in range(600):
            hidden = [
                model.model(torch.tensor([prompt + answer])).last_hidden_state[
                    0, len(prompt) - 1 : -1
                ]
                for prompt, answer in examples
            ]
            logits = model.lm_head(torch.cat(hidden))
            losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
            if losses.max() < 0.02:  # Every token is then far too likely for rounding to matter.
                return
            optimizer.zero_grad()
            # The few tokens that depend on the prompt would be drowned in a plain mean.
            (losses.mean() + losses.topk(16).values.mean() / 4).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        raise AssertionError(f"the model didn't learn its script: worst loss {losses.max():.3f}")


def _spell(kind, codes):
    return "".join(f"<|bicodec_{kind}_{code}|>" for code in codes)


def _write_codec(folder):
    folder.mkdir()
    config = codec_config()
    (folder / "config.yaml").write_text(yaml.safe_dump({"audio_tokenizer": config}))
    tensors = {}
    for name, tensor in _released_tensors(reference_codec(config)).items():
        # The initial values hide mistakes: zero biases, unit scales, and signals that fade away.
        if name.endswith(("alpha", "running_var")):
            tensor = torch.rand_like(tensor) + 0.5
        elif name.endswith("weight_g"):
            small = name.startswith("decoder.model.6") or name.endswith("block.3.weight_g")
            tensor = (torch.rand_like(tensor) + 0.5) * (0.2 if small else 1)
        elif tensor.dim() > 1:
            tensor = torch.randn_like(tensor) / tensor[0].numel() ** 0.5
        elif tensor.is_floating_point():
            tensor = tensor + 0.05 * torch.randn_like(tensor)
        if name.endswith(("codebook.weight", "latents")):
            tensor = torch.randn_like(tensor)
        if not name.startswith("mel_transformer"):
            tensors[name] = tensor.contiguous()
    save_file(tensors, folder / "model.safetensors")


def _write_wav2vec(folder):
    config = transformers.Wav2Vec2Config(
        hidden_size=32,
        num_hidden_layers=24,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[16] * 7,
        conv_bias=True,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
        initializer_range=0.1,
    )
    config.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    # As released: a pickle of the pre-training model.
    model = transformers.Wav2Vec2ForPreTraining(config)
    torch.save(_released_tensors(model), folder / "pytorch_model.bin")


def _released_tensors(model):
    """The released files have weight norm under its older names."""
    tensors = {}
    for name, tensor in model.state_dict().items():
        name = name.replace("parametrizations.weight.original0", "weight_g")
        tensors[name.replace("parametrizations.weight.original1", "weight_v")] = tensor
    return tensors


def _write_language_model(folder):
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=make_tokenizer(SEMANTIC_CODES, GLOBAL_CODES),
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
    )
    tokenizer.save_pretrained(folder)
    config = transformers.Qwen2Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=32768,
        tie_word_embeddings=True,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    transformers.Qwen2ForCausalLM(config).save_pretrained(folder)
