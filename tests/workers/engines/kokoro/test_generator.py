"""The generator on random weights. The heavy suite compares it with the released graph."""

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.int8 import session_settings
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.kokoro.arithmetic import Arithmetic, SpectralFilter
from antiphon_workers.engines.kokoro.decoding import Decoding, Schedule
from antiphon_workers.engines.kokoro.generator import FRAME_SAMPLES, Generator
from antiphon_workers.engines.kokoro.quantising import in_int8
from antiphon_workers.engines.kokoro.sampling import sample
from antiphon_workers.engines.kokoro.threads import Threads
from tests.support.kokoro import agreement_db

FRAMES = 30


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


INPUTS = normal(FRAMES, 512), normal(FRAMES * FRAME_SAMPLES + 20), normal(128)


def random_weights():
    shapes = {"conv_post": (22, 128, 7), "istft.stft": (22, 1, 20)}
    shapes |= {"ups.0": (512, 256, 20), "ups.1": (256, 128, 12)}
    shapes |= {"noise_convs.0": (256, 22, 12), "noise_convs.1": (128, 22, 1)}
    blocks = {"noise_res.0": (256, 7), "noise_res.1": (128, 11)}
    blocks |= {f"resblocks.{n}": (256 >> n // 3, (3, 7, 11)[n % 3]) for n in range(6)}
    weights = {}
    for block, (channels, taps) in blocks.items():
        for place in (f"{half}.{index}" for half in (1, 2) for index in range(3)):
            shapes[f"{block}.convs{place}"] = (channels, channels, taps)
            shapes[f"{block}.adain{place}.fc"] = (2 * channels, 128)
            weights[f"{block}.alpha{place}"] = np.ones(channels, np.float32)
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = normal(*shape) * np.float32(0.5 / np.prod(shape[1:]) ** 0.5)
        weights[f"{name}.bias"] = normal(shape[name.startswith("ups")]) / 10
    return weights


class Frames:
    """Stands in for the released graph's transform, with its shapes."""

    def run(self, _, inputs):
        frames = sliding_window_view(inputs["source"][0], 20)[::5]
        return [np.pad(frames, ((0, 0), (0, 2))).T[None]]


@pytest.fixture(scope="module")
def schedules():
    weights = random_weights()
    return [Schedule(Generator(weights, Frames(), int8=int8)) for int8 in (False, True)]


def decode(schedule, ends, threads=1, scalings=None):
    decoding, workers, windows = (
        Decoding(schedule, *INPUTS, scalings=scalings),
        Threads(threads),
        [],
    )
    for end in ends:
        for tasks in decoding.advance(end):
            workers.run(tasks)
        windows.append(decoding.take())
    return windows, decoding.scalings


def test_windows_join_into_the_whole_decode(schedules):
    (whole,), scalings = decode(schedules[0], [FRAMES])
    windows, _ = decode(schedules[0], [1, 9, FRAMES], scalings=scalings)
    assert [len(window) // FRAME_SAMPLES for window in windows] == [1, 8, 21]
    assert agreement_db(np.concatenate(windows), whole) > 80


def test_measuring_finds_the_scalings_of_a_whole_decode_and_makes_no_audio(schedules):
    _, scalings = decode(schedules[1], [FRAMES])
    trial = Decoding(schedules[1], *INPUTS)
    for tasks in trial.measure():
        Threads(1).run(tasks)
    assert len(scalings) == 48 and not len(trial.take())
    assert all(np.array_equal(trial.scalings[layer], scalings[layer]) for layer in scalings)


def test_int8_is_near_float32_and_the_same_on_any_number_of_threads(schedules):
    (whole,), scalings = decode(schedules[0], [FRAMES])
    same = dict(zip(schedules[0].layers, schedules[1].layers, strict=True))
    scalings = {same[layer]: scaling for layer, scaling in scalings.items()}
    one, three = (np.hstack(decode(schedules[1], [9, FRAMES], n, scalings)[0]) for n in (1, 3))
    assert np.array_equal(one, three) and 20 < agreement_db(one, whole) < 80


@pytest.mark.parametrize("taps", [1, 3])
def test_a_convolution_of_the_front_in_int8(taps):
    graph, x = Builder(), normal(1, 40, 9)
    bias = graph.op("Neg", normal(512))
    y = graph.op("Conv", graph.input("x"), normal(512, 40, taps), bias, pads=[taps // 2] * 2)
    part = onnx.load_from_string(graph.finish({"y": y}))
    for tensor in part.graph.initializer:  # a second builder will give out the same names
        tensor.name = f"_{tensor.name}"
    for names in (each for node in part.graph.node for each in (node.input, node.output)):
        names[:] = [name if name in "xy" else f"_{name}" for name in names]
    ours = open_session(in_int8(part).SerializeToString(), 1, session_settings())
    theirs = open_session(part.SerializeToString(), 1)
    assert 30 < agreement_db(ours.run(None, {"x": x})[0], theirs.run(None, {"x": x})[0]) < 80


@pytest.mark.parametrize(("taps", "dilation", "tile"), [(3, 1, 8), (7, 3, 16), (11, 5, 24)])
def test_a_spectral_filter_is_a_convolution(taps, dilation, tile):
    weight = normal(5, 4, taps)
    spectral = SpectralFilter(Arithmetic(), weight, dilation, tile)
    x = normal(3 * spectral.grain + spectral.span - 1, 4)
    windows = sliding_window_view(x, spectral.span, axis=0)[..., ::dilation]
    expected = np.einsum("tik,oik->to", windows, weight)
    assert np.allclose(spectral(x).reshape(-1, 5), expected, atol=1e-4)


@pytest.mark.parametrize("frames", [146, 600, 5000])
def test_a_short_sample_has_the_sentences_share_of_each_sound(frames):
    sounds = np.random.default_rng(0).choice(3, frames // 8 + 1, p=[0.7, 0.2, 0.1])
    sounds = sounds.repeat(8)[:frames]
    features = normal(3, 512)[sounds] + normal(frames, 512) / 10
    pitch, energy = (np.float32(values)[sounds] for values in ([200, 0, 120], [5, 1, 4]))
    chosen, weights = sample(features, pitch, energy, np.matmul)
    assert len(set(chosen)) == len(chosen) <= 124 and (chosen[0], chosen[-1]) == (0, frames - 1)
    shares = np.bincount(sounds[chosen], weights) / frames
    assert shares == pytest.approx(np.bincount(sounds) / frames, abs=0.05)


def test_a_task_that_fails_on_any_thread_fails_the_round():
    with pytest.raises(ZeroDivisionError):
        Threads(3).run([lambda: None] * 5 + [lambda: 1 / 0])
