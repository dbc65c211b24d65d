"""When each word was said, read from the decoder's attention to the audio."""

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
_BREAK_POSITIONS = 25
"""500 ms: less than lies between two utterances that are heard together."""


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

    def words(self, confidence: Floats, settled: int) -> tuple[TimedWord, ...]:
        """After the `settled` tokens, a numeral that spans a long pause becomes two."""
        vocabulary, tokens, words = self._vocabulary, self._tokens, []
        pauses = self._pauses_in_numerals(settled)
        for start, end in _word_spans(vocabulary, tokens, pauses):
            text = vocabulary.text(tokens[start:end])
            text = text.rstrip("-") if end in pauses else text
            # Closing punctuation is predicted during the pause after the word.
            while end - 1 > start and _is_punctuation(vocabulary.decode(tokens[end - 1 : end])):
                end -= 1
            since, until = (
                position * POSITION_SAMPLES / SAMPLE_RATE_HZ
                for position in _sound(self._loudness, self._edges[start], self._edges[end])
            )
            words.append(TimedWord(text, since, until, float(confidence[start:end].mean())))
        return tuple(words)

    def _pauses_in_numerals(self, first: int) -> set[int]:
        """The tokens that go on with a numeral after a pause."""
        pauses, ended = set(), None
        for index in range(first, len(self._tokens)):
            piece = self._vocabulary.decode(self._tokens[index : index + 1])
            if piece.strip().isdigit():
                since, until = _sound(self._loudness, self._edges[index], self._edges[index + 1])
                if ended is not None and piece.isdigit() and since - ended >= _BREAK_POSITIONS:
                    pauses.add(index)
                ended = until
            elif piece != "-":
                ended = None
        return pauses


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


def _word_spans(
    vocabulary: Vocabulary, tokens: Sequence[int], breaks: set[int]
) -> list[tuple[int, int]]:
    """Where each word's tokens start and end."""
    starts, piece_start = [0], 0
    for end in range(1, len(tokens) + 1):
        piece = vocabulary.decode(tokens[piece_start:end])
        if piece.endswith("\ufffd"):
            continue  # The next token completes the character.
        opens = piece[0].isspace() or (is_unspaced(piece[0]) and piece[0].isalnum())
        if piece_start and (opens or piece_start in breaks):
            starts.append(piece_start)
        piece_start = end
    spans = zip(starts, [*starts[1:], len(tokens)], strict=True)
    return [(start, end) for start, end in spans if vocabulary.text(tokens[start:end])]


def _is_punctuation(piece: str) -> bool:
    return "\ufffd" not in piece and not any(map(str.isalnum, piece))
