import numpy as np
import pytest

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.engines.kokoro.conversion import MODEL, converted
from antiphon_workers.engines.kokoro.engine import KokoroEngine
from antiphon_workers.engines.kokoro.voices import load_voices
from antiphon_workers.runtime.engine import EngineContext, SetupError


@pytest.fixture
def context(tmp_path):
    (tmp_path / "voices").mkdir()
    for name, value in {"af_one": 1, "bm_four": 4, "jf_two": 2}.items():
        np.full((510, 256), value, "<f4").tofile(tmp_path / "voices" / f"{name}.bin")
    (tmp_path / "voices" / "af_cut.bin").write_bytes(bytes(1000))
    np.full((510, 256), np.nan, "<f4").tofile(tmp_path / "voices" / "af_nan.bin")
    usual = {"voices": ["af_one", "bm_four"], "blends": {}, "decode": "streamed"}
    return lambda **options: EngineContext(tmp_path, {MODEL: "0"}, usual | options, 1, tmp_path)


def test_a_blend_is_the_weighted_mean_in_the_language_of_its_first_voice(context):
    voices = load_voices(context(blends={"mix": {"bm_four": 2, "af_one": 1}}))
    assert [voice.language for voice in voices.values()] == ["en-US", "en-GB", "en-GB"]
    assert np.allclose(voices["mix"].style(510), 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"voices": []}, "is empty"),
        ({"voices": ["jf_two"]}, "a language that this engine can't read"),
        ({"voices": ["af_cut"]}, "has 1000 bytes"),
        ({"voices": ["af_nan"]}, "holds NaN"),
        ({"blends": {"AF_ONE": {"af_one": 1}}}, "has the name of a voice"),
        ({"blends": {"mix": {"af_other": 1}}}, "add that to options.voices"),
        ({"blends": {"mix": {"af_one": 0}}}, "a weight above 0"),
        ({"blends": {"mix": ["af_one"]}}, "a weight above 0"),
        ({"decode": "whole"}, 'use "streamed" or "exact"'),
    ],
)
def test_bad_options_are_named(context, options, message):
    with pytest.raises(SetupError, match=message):
        KokoroEngine(context(**options))


def other_graph():
    graph = Builder()
    return graph.finish({"y": graph.input("x")})


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"version https://git-lfs", "not an ONNX graph"), (other_graph(), "not the float32 export")],
)
def test_another_file_in_the_models_place_is_named(context, tmp_path, content, message):
    (tmp_path / "onnx").mkdir()
    (tmp_path / MODEL).write_bytes(content)
    with pytest.raises(SetupError, match=message):
        converted(context())
