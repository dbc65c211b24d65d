"""When each word was said, read from the decoder's attention to the audio."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from antiphon_workers.engines.whisper.model import POSITION_SAMPLES, Memory, Model
from antiphon_workers.engines.whisper.vocabulary import Vocabulary
from antiphon_workers.models import Floats
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, TimedWord
from antiphon_workers.text.words import is_unspaced

_POSITION_SECONDS = POSITION_SAMPLES / SAMPLE_RATE_HZ
_MEDIAN_POSITIONS = 7
"""The smoothing that Whisper's alignment heads were chosen with."""
_QUIET = 0.03
"""30 dB below a word's peak, which is about where its faintest consonants lie."""
_PAUSE_POSITIONS = 10
"""200 ms: longer than any closure inside a word."""


def time_words(
    model: Model,
    vocabulary: Vocabulary,
    memory: Memory,
    audio: Samples,
    prompt: list[int],
    tokens: list[int],
) -> tuple[TimedWord, ...]:
    result = model.decode(memory, prompt + tokens)
    # A token is heard by the row that predicts it. The rows on either side take the silences.
    first = len(prompt) - 1
    edges = _edges(_affinity(result.attention)[first - 1 :])[1:]
    loudness = np.add.reduceat(np.abs(audio), np.arange(0, len(audio), POSITION_SAMPLES))
    logits = model.logits(result.hidden[first:-1])[:, : vocabulary.end + 1]
    likelihoods = np.exp(logits - logits.max(axis=1, keepdims=True))
    confidence = likelihoods[np.arange(len(tokens)), tokens] / likelihoods.sum(axis=1)
    words = []
    for start, end in word_spans(vocabulary, tokens):
        text = vocabulary.text(tokens[start:end])
        # Closing punctuation is predicted during the pause after the word.
        while end - 1 > start and _is_punctuation(vocabulary.decode(tokens[end - 1 : end])):
            end -= 1
        since, until = (p * _POSITION_SECONDS for p in _sound(loudness, edges[start], edges[end]))
        words.append(TimedWord(text, since, until, float(confidence[start:end].mean())))
    return tuple(words)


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
    attention = attention / (attention.sum(axis=2, keepdims=True) + 1e-12)
    scores = (attention - attention.mean(axis=1, keepdims=True)) / (
        attention.std(axis=1, keepdims=True) + 1e-12
    )
    margin = _MEDIAN_POSITIONS // 2
    padded = np.pad(scores, [(0, 0), (0, 0), (margin, margin)], "edge")
    smooth = np.sort(sliding_window_view(padded, _MEDIAN_POSITIONS, axis=2))[..., margin]
    return np.asarray(smooth.mean(axis=0), np.float32)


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
