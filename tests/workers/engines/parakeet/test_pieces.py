import numpy as np
import pytest

from antiphon_workers.engines.parakeet.pieces import from_first_sound
from antiphon_workers.runtime.recognition import TimedWord

SOUND_FROM_300_MS = np.repeat(np.float32([0.001, 0.5]), [4800, 11200])


@pytest.mark.parametrize(
    ("written", "expected"),
    [((0.0, 0.16), (0.3, 0.46)), ((0.0, 0.4), (0.3, 0.4)), ((0.32, 0.48), (0.32, 0.48))],
)
def test_a_first_word_starts_no_sooner_than_the_sound(written, expected):
    words = [TimedWord("one", *written), TimedWord("two", 0.56, 0.8)]
    first, second = from_first_sound(words, SOUND_FROM_300_MS)
    assert (first.start_seconds, first.end_seconds) == pytest.approx(expected)
    assert second == words[1]
