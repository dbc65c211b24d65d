import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_workers.engines.spark_tts.windows import (
    CROSSFADE_SAMPLES,
    SAMPLE_RATE_HZ,
    SAMPLES_PER_TOKEN,
    Chunker,
)


def positions(window):
    """A codec whose every sample is its own position in the segment."""
    start, stop = (window.tokens.start + edge for edge in (window.keep.start, window.keep.stop))
    return np.arange(start * SAMPLES_PER_TOKEN, stop * SAMPLES_PER_TOKEN, dtype=np.float32)


def run(tokens, per_step=1, codec=positions):
    """Each window and its chunk, with tokens arriving `per_step` at a time and the end after."""
    chunker, results = Chunker(), []
    arrivals = [(count, False) for count in range(0, tokens, per_step)]
    for available, ended in [*arrivals, (tokens, False), (tokens, True)]:
        while window := chunker.window(available, ended):
            assert window.tokens.stop <= available
            results.append((window, chunker.join(window, codec(window))))
    return results


@settings(deadline=None, derandomize=True)
@given(st.integers(1, 600), st.integers(1, 600))
def test_no_sample_is_dropped_or_repeated_however_tokens_arrive(tokens, per_step):
    windows, chunks = zip(*run(tokens, per_step), strict=True)
    expected = np.arange(tokens * SAMPLES_PER_TOKEN)
    np.testing.assert_allclose(np.concatenate(chunks), expected, atol=0.1)
    assert [window.last for window in windows] == [False] * (len(windows) - 1) + [True]
    assert list(windows) == [window for window, _ in run(tokens)]


def test_windows_do_not_grow_with_the_segment():
    def widest(tokens):
        return max(window.shape[0] for window, _ in run(tokens))

    assert widest(4096) == widest(500) < 250


def test_windows_that_disagree_are_joined_over_50_ms_without_a_jump():
    levels = iter([0, 1])
    results = run(40, codec=lambda window: np.full_like(positions(window), next(levels)))
    (_, first), (_, second) = results
    assert not first.any()
    assert CROSSFADE_SAMPLES / SAMPLE_RATE_HZ == 0.05
    assert (second[CROSSFADE_SAMPLES:] == 1).all()
    assert np.abs(np.diff(np.concatenate([first, second]))).max() < 2 / CROSSFADE_SAMPLES


def test_tokens_at_twice_real_time_leave_no_gap_in_playback():
    results = run(1000)
    heard_until_s = results[0][0].tokens.stop / 100
    for window, chunk in results:
        assert window.tokens.stop / 100 <= heard_until_s
        heard_until_s += len(chunk) / SAMPLE_RATE_HZ
