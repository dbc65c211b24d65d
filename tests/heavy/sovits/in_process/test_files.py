"""Files that the engine can't use are refused by name, and no code in them runs."""

import os
import pickle
import shutil

import numpy as np
import pytest
import soundfile

from antiphon_workers.engines.gpt_sovits import checkpoints
from antiphon_workers.engines.gpt_sovits.engine import GptSovitsEngine
from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.synthesis import Finish, SegmentRequest
from tests.heavy.sovits import inputs, random_models
from tests.heavy.sovits.in_process.speaking import context, request, speak


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def unlinked(folder, name):
    (path,) = folder.rglob(name)
    path.unlink()
    return path


@pytest.fixture(scope="module")
def v2():
    return random_models.sovits("v2")


@pytest.mark.parametrize(("header", "version"), [(b"00", "v1"), (b"03", "v3"), (b"04", "v4")])
def test_other_versions_are_refused_by_their_header(v2, tmp_path, header, version):
    with pytest.raises(SetupError, match=f"voice.pth is a GPT-SoVITS {version} model"):
        checkpoints.load_sovits(random_models.save(tmp_path / "voice.pth", v2, header))


def test_other_versions_with_no_header_are_refused_by_their_shapes(v2, tmp_path):
    name = "enc_p.text_embedding.weight"
    v1 = v2["weight"] | {name: v2["weight"][name][:322]}
    v3 = {key: weight for key, weight in v2["weight"].items() if not key.startswith("dec.")}
    for weights, version in ((v1, "v1"), (v3, "v3 or v4")):
        path = random_models.save(tmp_path / "voice.pth", v2 | {"weight": weights})
        with pytest.raises(SetupError, match=f"GPT-SoVITS {version} model"):
            checkpoints.load_sovits(path)
    with pytest.raises(SetupError, match="GPT-SoVITS v1 model"):
        checkpoints.load_gpt(random_models.save(path, random_models.gpt(phonemes=512)))


def test_a_pro_model_with_no_header_is_known_by_its_shapes(tmp_path):
    path = random_models.save(tmp_path / "s2Gv2Pro.pth", random_models.sovits("v2Pro"))
    assert checkpoints.load_sovits(path).version == "v2Pro"


def test_missing_tensors_are_not_left_random(v2, tmp_path):
    weights = {key: weight for key, weight in v2["weight"].items() if key != "ssl_proj.bias"}
    with pytest.raises(SetupError, match=r"lacks 1 .* ssl_proj\.bias"):
        checkpoints.load_sovits(random_models.save(tmp_path / "v.pth", v2 | {"weight": weights}))


def test_swapped_and_truncated_checkpoints_are_named(models, tmp_path):
    with pytest.raises(SetupError, match=r"random-e15\.ckpt is not a whole SoVITS checkpoint"):
        checkpoints.load_sovits(models / inputs.GPT)
    (tmp_path / "cut.ckpt").write_bytes((models / inputs.GPT).read_bytes()[:9000])
    with pytest.raises(SetupError, match=r"cut\.ckpt is not a whole GPT checkpoint"):
        checkpoints.load_gpt(tmp_path / "cut.ckpt")


@pytest.mark.parametrize(
    "name",
    [
        inputs.GPT,
        inputs.sovits_path("v2Pro"),
        "pretrained_eres2netv2w24s4ep4.ckpt",
        "chinese-hubert-base/pytorch_model.bin",
        "chinese-roberta-wwm-ext-large/pytorch_model.bin",
        "namedict_cache.pickle",
    ],
)
def test_code_in_a_pickle_is_refused_and_not_run(copy, name):
    path, content = unlinked(copy, name), {"weight": MakesAFolder(copy / "ran")}
    if name.endswith(".pickle"):
        path.write_bytes(pickle.dumps(content))
    else:
        random_models.save(path, content)
    language = "zh" if "roberta" in name else "en" if "namedict" in name else "ja"
    with pytest.raises(SetupError, match=r"was not loaded: it asks to run \w+\.mkdir"):
        GptSovitsEngine(context(copy, "v2Pro", languages=[language]))
    assert not (copy / "ran").exists()


def test_a_language_without_its_files_is_left_out_or_refused(copy):
    unlinked(copy, "opencpop-strict.txt")
    shutil.rmtree(copy / "nltk_data")
    with pytest.raises(SetupError, match=r"'zh' needs opencpop-strict\.txt"):
        GptSovitsEngine(context(copy, languages=["ja", "zh"]))
    with pytest.raises(SetupError, match="no front end for 'ko'"):
        GptSovitsEngine(context(copy, languages=["ko"]))
    engine = GptSovitsEngine(context(copy))
    assert engine.info.languages == ("ja",)
    assert speak(engine, request("これはtestです。")).audio.any()


def test_a_damaged_dictionary_names_its_language(copy):
    unlinked(copy, "opencpop-strict.txt").write_text("no tabs\n")
    with pytest.raises(SetupError, match="files for 'zh' are damaged"):
        GptSovitsEngine(context(copy, languages=["zh"]))


def test_a_pro_model_needs_its_speaker_encoder(copy):
    unlinked(copy, "pretrained_eres2netv2w24s4ep4.ckpt")
    with pytest.raises(SetupError, match="v2Pro model needs pretrained_eres2net"):
        GptSovitsEngine(context(copy, "v2Pro", languages=["ja"]))


def test_a_glob_must_name_one_checkpoint(models):
    with pytest.raises(SetupError, match=r"options\.sovits must name one file"):
        GptSovitsEngine(context(models, sovits="**/*.pth"))


@pytest.mark.parametrize("suffix", ["flac", "ogg", "mp3"])
def test_a_named_voice_may_be_stereo_at_any_rate_with_no_language(copy, suffix):
    stereo = np.stack([inputs.LOW.pcm] * 2, axis=1)
    soundfile.write(copy / "voices" / f"other.{suffix}", stereo, 44100)
    (copy / "voices" / "other.txt").write_text(inputs.LOW.text)
    engine = GptSovitsEngine(context(copy, voices=["other"], languages=["ja"]))
    take = speak(engine, SegmentRequest(text=inputs.TEXTS[0], voice="other"))
    assert take.last.finish is not Finish.ERROR and take.audio.any()


def test_an_unreadable_voice_is_named(copy):
    unlinked(copy, "low.wav").write_text("not audio")
    with pytest.raises(SetupError, match="the voice 'low' is unusable"):
        GptSovitsEngine(context(copy, voices=["low"], languages=["ja"]))
