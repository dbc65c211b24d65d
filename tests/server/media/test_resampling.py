import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_server.media.resampling import Resampler
from tests.server.media.signals import cut_at, error_db, pieces, tone

RATES = [(8000, 16_000), (48_000, 16_000), (44_100, 16_000), (22_050, 8000), (22_050, 47_999)]


def resample(resampler, parts):
    return np.concatenate([*map(resampler.process, parts), resampler.drain()])


@pytest.mark.parametrize("hz", [300, 3400])
@pytest.mark.parametrize(("from_hz", "to_hz"), RATES)
def test_the_speech_band_keeps_its_level_and_its_timing(from_hz, to_hz, hz):
    output = resample(Resampler(from_hz, to_hz), [tone(hz, 1, from_hz)])
    inner = slice(200, -200)
    assert len(output) == to_hz
    assert error_db(output[inner], tone(hz, 1, to_hz)[inner]) < -50


@pytest.mark.parametrize("hz", [4100, 5000, 10_000])
def test_what_the_new_rate_cannot_carry_is_removed_not_aliased(hz):
    output = resample(Resampler(22_050, 8000), [tone(hz, 1, 22_050)])
    assert np.abs(output[200:-200]).max() < 0.5 * 10 ** (-75 / 20)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    rates=st.sampled_from(RATES),
    shape=st.sampled_from([(), (1,), (2,), (8,)]),
    frames=st.integers(0, 3000),
    cuts=st.lists(st.integers(0, 3000), max_size=12),
)
def test_the_output_is_the_same_however_the_input_is_cut(rates, shape, frames, cuts):
    noise = np.random.default_rng(0).uniform(-1, 1, (frames, *shape)).astype(np.float32)
    resampler = Resampler(*rates, *shape)
    whole = resample(resampler, [noise])
    assert whole.shape == (round(frames * rates[1] / rates[0]), *shape)
    assert whole.dtype == np.float32
    np.testing.assert_array_equal(resample(resampler, cut_at(noise, cuts)), whole)


@pytest.mark.parametrize(("from_hz", "to_hz"), RATES)
def test_it_holds_back_at_most_five_milliseconds(from_hz, to_hz):
    resampler = Resampler(from_hz, to_hz)
    frames_in = frames_out = 0
    for part in pieces(tone(440, 1, from_hz), from_hz // 50):
        frames_in += len(part)
        frames_out += len(resampler.process(part))
        assert frames_in / from_hz - frames_out / to_hz <= 0.005


def test_channels_stay_apart():
    stereo = np.stack([tone(440, 0.2, 8000), np.zeros(1600, np.float32)], axis=1)
    output = resample(Resampler(8000, 16_000, 2), [stereo])
    assert output[:, 0].max() > 0.49
    assert not output[:, 1].any()


def test_reset_leaves_nothing_of_earlier_audio():
    resampler = Resampler(22_050, 8000)
    resampler.process(tone(440, 0.1, 22_050))
    resampler.reset()
    assert resample(resampler, [np.zeros(2205, np.float32)]).tolist() == [0] * 800


def test_equal_rates_pass_through():
    resampler = Resampler(16_000, 16_000)
    samples = tone(440, 0.01, 16_000)
    assert resampler.process(samples) is samples
    assert not len(resampler.drain())
