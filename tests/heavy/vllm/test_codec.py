"""Our BiCodec against the makers'."""

import shutil

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils import parametrize

from antiphon_workers.engines.spark_tts.bicodec.decoder import Decoder
from antiphon_workers.engines.spark_tts.bicodec.weights import Weights
from antiphon_workers.engines.spark_tts.cloning import Cloner
from antiphon_workers.engines.spark_tts.layout import Layout
from antiphon_workers.engines.spark_tts.windows import CONTEXT_TOKENS, SAMPLES_PER_TOKEN
from antiphon_workers.runtime.engine import RequestError, SetupError
from antiphon_workers.runtime.synthesis import Reference
from antiphon_workers.runtime.trace import Trace
from tests.heavy.vllm.checkpoint import codec_config, recording, reference_codec
from tests.heavy.vllm.reference import snr_db, whole_decode
from tests.support.checkpoints import spark_codec as spark_checkpoint
from tests.support.spark_streaming import stream

ROUNDING_DB = 80
"""Closer than this, two float32 results differ only in the order of their sums."""


@pytest.fixture(scope="module")
def weights(checkpoint):
    return Weights.load(checkpoint.folder / "BiCodec/model.safetensors", "cpu")


@pytest.fixture(scope="module")
def decoder(checkpoint, weights):
    layout = Layout.read(checkpoint.folder)
    return Decoder(weights, layout.rates, layout.levels)


@pytest.fixture(scope="module")
def cloner(checkpoint, weights):
    return Cloner(checkpoint.folder, Layout.read(checkpoint.folder), weights, "cpu")


def codes(seed, tokens):
    rng = np.random.default_rng(seed)
    return rng.integers(4096, size=32).tolist(), rng.integers(1024, size=tokens).tolist()


def test_each_row_of_a_batch_equals_the_reference(checkpoint, decoder):
    voices, windows = zip(*(codes(seed, 40) for seed in range(3)), strict=True)
    rows = decoder.decode(voices, windows, range(40))
    for voice, window, audio in zip(voices, windows, rows, strict=True):
        assert snr_db(audio, whole_decode(checkpoint.codec, voice, window)) > ROUNDING_DB


def test_a_window_with_full_context_equals_that_part_of_a_whole_decode(checkpoint, decoder):
    voice, semantic = codes(0, 300)
    window = semantic[150 - CONTEXT_TOKENS : 151 + CONTEXT_TOKENS]
    (audio,) = decoder.decode([voice], [window], range(CONTEXT_TOKENS, CONTEXT_TOKENS + 1))
    whole = whole_decode(checkpoint.codec, voice, semantic)
    assert snr_db(audio, whole.reshape(-1, SAMPLES_PER_TOKEN)[150]) > ROUNDING_DB


@pytest.mark.parametrize("tokens", [1, 31, 32, 33, 58, 93, 400])
def test_streamed_audio_matches_a_whole_decode(checkpoint, decoder, tokens):
    voice, semantic = codes(tokens, tokens)
    chunks = [audio[0] for audio in stream(decoder, [voice], [semantic])]
    audio, whole = np.concatenate(chunks), whole_decode(checkpoint.codec, voice, semantic)
    assert len(audio) == len(whole)
    after_first = len(chunks[0]) if len(chunks) > 1 else 0
    assert snr_db(audio[after_first:], whole[after_first:]) > 40


def test_the_benchmarks_weights_are_the_reference_at_the_released_size():
    tensors = spark_checkpoint.decoder_tensors()
    reference = reference_codec(codec_config(1024, 384, 2048, 1536, 8192))
    for module in list(reference.modules()):
        if parametrize.is_parametrized(module):
            parametrize.remove_parametrizations(module, "weight")
    missing, unexpected = reference.load_state_dict(tensors, strict=False)
    assert not unexpected
    assert not [name for name in missing if name.startswith(("prenet.", "decoder."))]
    voice, semantic = codes(0, 12)
    decoder = Decoder(Weights(tensors), spark_checkpoint.RATES, spark_checkpoint.LEVELS)
    (audio,) = decoder.decode([voice], [semantic], range(12))
    assert snr_db(audio, whole_decode(reference, voice, semantic)) > ROUNDING_DB


@pytest.mark.parametrize(("seconds", "gain"), [(1.5, 1), (7, 6), (1, 0.2), (1, 0.02)])
def test_a_recording_gets_the_references_tokens(checkpoint, cloner, tmp_path, seconds, gain):
    audio = recording(1, seconds) * np.float32(gain)
    soundfile.write(tmp_path / "clip.wav", audio, 16000, "FLOAT")
    with torch.inference_mode():
        voice, speech = checkpoint.makers.audio_tokenizer.tokenize(tmp_path / "clip.wav")
    reference = Reference(audio, "", "", digest=f"{seconds} {gain}")
    assert cloner.voice(reference, Trace()) == voice.flatten().tolist()
    assert cloner.speech(reference, Trace()) == speech.flatten().tolist()


def test_different_recordings_get_different_voices(cloner):
    first, second = (Reference(recording(seed), "", "", f"seed {seed}") for seed in (2, 3))
    assert cloner.voice(first, Trace()) != cloner.voice(second, Trace())


def test_recordings_of_unusable_length_are_refused(cloner):
    with pytest.raises(RequestError, match="at least"):
        cloner.voice(Reference(recording(0, 0.1), "", "", "short"), Trace())
    with pytest.raises(RequestError, match="30 s at most"):
        cloner.speech(Reference(recording(0, 31), "Words.", "", "long"), Trace())


def test_a_missing_tensor_is_named(checkpoint, tmp_path):
    tensors = load_file(checkpoint.folder / "BiCodec/model.safetensors")
    del tensors["prenet.linear.weight"]
    save_file(tensors, tmp_path / "codec")
    decoder = Decoder(Weights.load(tmp_path / "codec", "cpu"), (8, 5, 4, 2), (4,) * 6)
    with pytest.raises(SetupError, match=r"prenet\.linear\.weight"):
        decoder.decode([[0] * 32], [[0]], range(1))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("token_num: 32", "token_num: 16", "token_num must be 32"), ("rates:", "r:", "rates")],
)
def test_another_kind_of_codec_is_refused(checkpoint, tmp_path, old, new, message):
    shutil.copy(checkpoint.folder / "config.yaml", tmp_path)
    (tmp_path / "BiCodec").mkdir()
    config = (checkpoint.folder / "BiCodec/config.yaml").read_text()
    (tmp_path / "BiCodec/config.yaml").write_text(config.replace(old, new))
    with pytest.raises(SetupError, match=message):
        Layout.read(tmp_path)
