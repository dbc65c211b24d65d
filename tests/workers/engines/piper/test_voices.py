"""Voices load from any folder, and their windows equal what the uncut graph makes."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from piper import PiperConfig, PiperVoice

from antiphon_workers.backends.onnx.cutting import Graph
from antiphon_workers.engines.piper import decoding
from antiphon_workers.engines.piper.attention import narrow_relative_attention
from antiphon_workers.engines.piper.engine import PiperEngine
from antiphon_workers.engines.piper.speaking import noise_for
from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.synthesis import SegmentRequest
from tests.workers.engines.piper.speaking import HIGH, MEDIUM, RATE_HZ, SENTENCE, speak

FADE = RATE_HZ // 200 + 1
QUIET = {"gain_db": "-20"}  # a tenth, which is far below the limiter


def load(context, voice):
    (path,) = context.folder.rglob(f"{voice}.onnx")
    return onnx.load(path), json.loads(path.with_suffix(".onnx.json").read_bytes())


def folder_context(context, folder, **voices):
    """A source folder that holds each voice's (graph bytes, settings)."""
    digests = {}
    for name, (graph, settings) in voices.items():
        for suffix, data in ((".onnx", graph), (".onnx.json", json.dumps(settings).encode())):
            (folder / f"{name}{suffix}").write_bytes(data)
            digests[f"{name}{suffix}"] = hashlib.sha256(data).hexdigest()
    return replace(context, folder=folder, digests=digests, options={"voices": list(voices)})


def assert_equals_uncut_graph(spoken, model, settings, text, **inputs):
    """Run the graph as Piper does, but with its two draws of noise replaced by the engine's."""
    model = onnx.load_from_string(model.SerializeToString())
    draws = [node for node in model.graph.node if node.op_type == "RandomNormalLike"]
    for name, node in zip(("duration_noise", "frame_noise"), draws, strict=True):
        node.CopyFrom(helper.make_node("Identity", [name], node.output))
        model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    config = PiperConfig.from_dict(settings)
    piper = PiperVoice(session, config)
    (phonemes,) = piper.phonemize(text)
    ids = piper.phonemes_to_ids(phonemes)
    for_durations, for_frames = noise_for(SegmentRequest(text=text), 0)
    frames = spoken.trace.counts["frames"]
    inputs |= {
        "input": [ids],
        "input_lengths": [len(ids)],
        "scales": [config.noise_scale, config.length_scale, config.noise_w_scale],
        "duration_noise": for_durations.standard_normal((1, 2, len(ids)), np.float32),
        "frame_noise": for_frames.standard_normal((frames, 192), np.float32).T[None],
    }
    whole = session.run(None, inputs)[0].ravel()
    assert len(whole) == frames * 256
    assert np.abs(whole).max() > 0.1
    windowed = spoken.audio[: len(whole)] * 10
    assert np.abs(windowed - whole)[FADE:-FADE].max() < 1e-4


@pytest.mark.parametrize(
    ("voice", "text"), [(MEDIUM, SENTENCE), (HIGH, "Glue the sheet to the board.")]
)
@pytest.mark.slow
def test_windows_equal_whole_decoding(engine, context, voice, text):
    spoken = speak(engine, text, voice=voice, options=QUIET)
    assert len(spoken.chunks) >= 3
    assert_equals_uncut_graph(spoken, *load(context, voice), text)


def share_windows(monkeypatch, engine, name):
    """Have every part cut its windows as it would for three threads, and as finely as it can."""
    monkeypatch.setattr("antiphon_workers.engines.piper.voice._PIECE_CONTEXTS", 2)
    for part in engine._speakers[name][0].parts:
        monkeypatch.setattr(part, "_threads", 3)


def test_windows_that_are_shared_among_threads_sound_the_same(engine, monkeypatch):
    whole = speak(engine, SENTENCE)
    share_windows(monkeypatch, engine, MEDIUM)
    assert np.abs(speak(engine, SENTENCE).audio - whole.audio).max() < 1e-4


@pytest.mark.parametrize("speed", [0.8, 1, 1.3])
def test_audio_does_not_depend_on_where_the_windows_fall(engine, monkeypatch, speed):
    usual = speak(engine, "A short one.", speed=speed)
    monkeypatch.setattr(decoding, "_LONGEST_WINDOW_FRAMES", 7)
    tiny = speak(engine, "A short one.", speed=speed)
    assert len(tiny.chunks) > 3 * len(usual.chunks)
    assert np.abs(tiny.audio - usual.audio).max() < 1e-4


def test_every_relative_attention_term_is_narrowed(context):
    graph = Graph(load(context, MEDIUM)[0])

    def padded_tables():
        pads = (node for node in graph.between((), graph.outputs) if node.op_type == "Pad")
        return sum(pad.input[0] in graph.constants for pad in pads)

    assert padded_tables() == 12  # keys and values of six layers
    narrow_relative_attention(graph)
    assert padded_tables() == 0


def with_speakers_and_no_names(model):
    """Condition the durations, flow and vocoder on a speaker, and number every tensor afresh."""
    graph, random = model.graph, np.random.default_rng(0)

    def weights(name, *shape):
        values = random.normal(0, 0.1, shape).astype(np.float32)
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    # In a voice of one speaker, the exporter gives this name to the phonemes' embedding.
    (embedding,) = (tensor for tensor in graph.initializer if tensor.name == "sid")
    (lookup,) = (node for node in graph.node if "sid" in node.input)
    embedding.name = lookup.input[0] = "embedding"
    graph.input.append(helper.make_tensor_value_info("sid", TensorProto.INT64, [1]))
    nodes = [helper.make_node("Gather", [weights("speakers", 3, 16, 1), "sid"], ["speaker"])]
    channels = {"/dp/pre/Conv": 192, "/flow/flows.4/enc/in_layers.1/Conv": 384}
    channels["/dec/conv_pre/Conv"] = 256
    for node in graph.node:
        nodes.append(node)
        if count := channels.pop(node.name, None):
            name, node.output[0] = node.output[0], f"{node.name}/plain"
            projection = weights(f"{name}/weights", count, 16, 1)
            nodes.append(helper.make_node("Conv", ["speaker", projection], [f"{name}/bias"]))
            nodes.append(helper.make_node("Add", [node.output[0], f"{name}/bias"], [name]))
    assert not channels
    numbers = {name: f"t{i}" for i, node in enumerate(nodes[:-1]) for name in node.output[:1]}
    for node in nodes:
        node.name = ""
        node.input[:] = [numbers.get(name, name) for name in node.input]
        node.output[:] = [numbers.get(name, name) for name in node.output]
    graph.CopyFrom(helper.make_graph(nodes, "choir", graph.input, graph.output, graph.initializer))


@pytest.mark.slow
def test_every_speaker_of_a_voice_in_a_folder_is_served(context, tmp_path, monkeypatch):
    model, settings = load(context, MEDIUM)
    with_speakers_and_no_names(model)
    settings |= {"num_speakers": 3, "speaker_id_map": {"ann": 0, "bo": 1, "cy": 2}}
    del settings["language"]
    source = folder_context(context, tmp_path, choir=(model.SerializeToString(), settings))
    engine = PiperEngine(replace(source, cache_folder=tmp_path / "cache"))
    assert engine.info.voices == ("choir", "choir:ann", "choir:bo", "choir:cy")
    assert engine.info.languages == ("en",)

    share_windows(monkeypatch, engine, "choir")
    text = "Good morning to you."
    default, ann, cy = (
        speak(engine, text, voice=voice, options=QUIET)
        for voice in ("choir", "choir:ann", "choir:cy")
    )
    assert np.array_equal(default.audio, ann.audio)
    assert not np.array_equal(ann.audio, cy.audio)
    assert_equals_uncut_graph(cy, model, settings, text, sid=[2])


def test_listed_voices_are_declared_with_their_languages(engine):
    assert engine.info.voices == (MEDIUM, HIGH)
    assert engine.info.voice_languages == {MEDIUM: "en-US", HIGH: "en-GB"}


@pytest.fixture(scope="module")
def medium(context):
    (path,) = context.folder.rglob(f"{MEDIUM}.onnx")
    return path.read_bytes(), json.loads(path.with_suffix(".onnx.json").read_bytes())


def test_voices_of_different_rates_are_refused(context, medium, tmp_path):
    graph, settings = medium
    low = (graph, settings | {"audio": {"sample_rate": 16000}})
    with pytest.raises(
        SetupError, match="a at 22050 Hz, b at 16000 Hz; configure a model for each"
    ):
        PiperEngine(folder_context(context, tmp_path, a=medium, b=low))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "odd.onnx is not a Piper voice"),
        ({"audio": {}}, "odd.onnx.json is not a Piper voice's configuration.*sample_rate"),
        ({"phoneme_type": "pinyin"}, "odd uses pinyin phonemes"),
        ({"espeak": {"voice": "nonesuch"}}, "odd needs espeak's voice 'nonesuch'"),
    ],
)
@pytest.mark.parametrize("graph", [b"not a graph", b""])
def test_an_unusable_voice_is_named(context, medium, tmp_path, graph, changes, message):
    source = folder_context(context, tmp_path, odd=(graph, medium[1] | changes))
    with pytest.raises(SetupError, match=message):
        PiperEngine(replace(source, cache_folder=tmp_path / "cache"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"device": "cuda:0"}, "CPU only"), ({"options": {"voices": []}}, "at least one voice")],
)
def test_settings_that_cannot_be_honoured_are_refused(context, changes, message):
    with pytest.raises(SetupError, match=message):
        PiperEngine(replace(context, **changes))
