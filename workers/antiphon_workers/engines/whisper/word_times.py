"""When each word was said, read from the decoder's attention to the audio."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from antiphon_workers.engines.whisper.model import POSITION_SAMPLES, Model
from antiphon_workers.models import Floats
from antiphon_workers.models.whisper.vocabulary import Vocabulary
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, TimedWord
from antiphon_workers.text.words import is_unspaced

_MEDIAN_POSITIONS = 7
"""The smoothing that Whisper's alignment heads were chosen with."""
_QUIET = 0.03
"""30 dB below a word's peak, which is about where its faintest consonants lie."""
_PAUSE_POSITIONS = 10
"""200 ms: longer than any closure inside a word."""
_SHARED = 0.2
"""More of a token's sound than the tail of the word before it would give."""


class Alignment:
    """Where each token lies in the audio."""

    def __init__(
        self, vocabulary: Vocabulary, audio: Samples, tokens: list[int], attention: Floats
    ) -> None:
        """`attention` has a row for the prompt's last two tokens, and for each of `tokens`."""
        self._vocabulary, self._tokens = vocabulary, tokens
        # A token is heard by the row that predicts it. The rows on either side take the silences.
        self._edges = _edges(_affinity(attention))[1:]
        self._loudness = np.add.reduceat(np.abs(audio), np.arange(0, len(audio), POSITION_SAMPLES))

    def words(
        self, confidence: Floats | None, first_token: int = 0, origin_samples: int = 0
    ) -> tuple[TimedWord, ...]:
        vocabulary, tokens, words = self._vocabulary, self._tokens, []
        for span in word_spans(vocabulary, tokens[first_token:]):
            start, end = (first_token + edge for edge in span)
            text = vocabulary.text(tokens[start:end])
            # Closing punctuation is predicted during the pause after the word.
            while end - 1 > start and _is_punctuation(vocabulary.decode(tokens[end - 1 : end])):
                end -= 1
            since, until = (
                max(position * POSITION_SAMPLES - origin_samples, 0) / SAMPLE_RATE_HZ
                for position in _sound(self._loudness, self._edges[start], self._edges[end])
            )
            mean = None if confidence is None else float(confidence[start:end].mean())
            words.append(TimedWord(text, since, until, mean))
        return tuple(words)

    def first_token_after(self, samples: int) -> int | None:
        """Where the words after a pause start. None if there are none, or one spans the pause."""
        pause, decode = samples // POSITION_SAMPLES, self._vocabulary.decode
        for index, (start, end) in enumerate(itertools.pairwise(self._edges)):
            piece = decode(self._tokens[index : index + 1])
            if _is_punctuation(piece) or _sound(self._loudness, start, end)[1] <= pause:
                continue
            # Only a number of several digits can be one token for two things that were said.
            spans = sum(map(str.isdigit, piece)) > 1 and (
                self._loudness[start:pause].sum() > _SHARED * self._loudness[start:end].sum()
            )
            last = decode(self._tokens[:index])[-1:]
            continues = last == "\ufffd" or (
                last.isalpha() and piece[0].isalpha() and not is_unspaced(last)
            )
            return None if spans or continues else index
        return None


def confidences(model: Model, vocabulary: Vocabulary, tokens: list[int], hidden: Floats) -> Floats:
    """Each token's probability. `hidden` has the same rows as an `Alignment`'s attention."""
    logits = model.logits(hidden[1:-1])[:, : vocabulary.end + 1]
    likelihoods = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(likelihoods[np.arange(len(tokens)), tokens] / likelihoods.sum(axis=1))


def _sound(loudness: Floats, start: int, end: int) -> tuple[int, int]:
    """Attention gives each pause to a word beside it. Keep the stretch that holds the sound."""
    if start == end:
        return start, end
    loud = start + np.flatnonzero(loudness[start:end] >= _QUIET * loudness[start:end].max())
    stretches = np.split(loud, np.flatnonzero(np.diff(loud) > _PAUSE_POSITIONS) + 1)
    word = max(stretches, key=lambda stretch: loudness[stretch].sum())
    return int(word[0]), int(word[-1]) + 1


def _affinity(attention: Floats) -> Floats:
    """(heads, tokens, positions) -> (tokens, positions): how far each token stands out there."""
    margin, total = _MEDIAN_POSITIONS // 2, np.zeros(attention.shape[1:], np.float32)
    for head in attention:  # One at a time, as a model that names none has hundreds.
        shares = head / (head.sum(axis=1, keepdims=True) + 1e-12)
        scores = (shares - shares.mean(axis=0)) / (shares.std(axis=0) + 1e-12)
        padded = np.pad(scores, [(0, 0), (margin, margin)], "edge")
        total += np.sort(sliding_window_view(padded, _MEDIAN_POSITIONS, axis=1))[..., margin]
    return total


def _edges(affinity: Floats) -> list[int]:
    """Where each row starts, when they share the positions in order for the most affinity."""
    rows, positions = affinity.shape
    totals = np.pad(affinity.cumsum(axis=1), [(0, 0), (1, 0)])
    # entries[row, p]: the best score with that row starting at p, less its own total up to p.
    entries = np.zeros_like(totals)
    best = totals[0]
    for row in range(1, rows):
        entries[row] = best - totals[row]
        best = np.maximum.accumulate(entries[row]) + totals[row]
    edges = [0] * rows
    for row in range(rows - 1, 0, -1):
        edges[row] = positions = int(entries[row, : positions + 1].argmax())
    return edges


def word_spans(vocabulary: Vocabulary, tokens: Sequence[int]) -> list[tuple[int, int]]:
    """Where each word's tokens start and end."""
    starts, piece_start = [0], 0
    for end in range(1, len(tokens) + 1):
        piece = vocabulary.decode(tokens[piece_start:end])
        if piece.endswith("\ufffd"):
            continue  # The next token completes the character.
        if piece_start and (piece[0].isspace() or (is_unspaced(piece[0]) and piece[0].isalnum())):
            starts.append(piece_start)
        piece_start = end
    spans = zip(starts, [*starts[1:], len(tokens)], strict=True)
    return [(start, end) for start, end in spans if vocabulary.text(tokens[start:end])]


def _is_punctuation(piece: str) -> bool:
    return "\ufffd" not in piece and not any(map(str.isalnum, piece))
