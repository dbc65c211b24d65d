"""One segment's work: the front for each phrase, the times of the words, and the audio."""

from collections.abc import Iterator, Sequence

import numpy as np

from antiphon_workers.engines.piper import decoding
from antiphon_workers.engines.piper.phonemes import Phrase
from antiphon_workers.engines.piper.voice import Voice
from antiphon_workers.models import waveform
from antiphon_workers.runtime.synthesis import Finish, SegmentRequest, Speech, SpokenWord
from antiphon_workers.runtime.trace import Stage, Trace
from antiphon_workers.text.espeak import rules
from antiphon_workers.text.word_times import TimedPhoneme, spoken_words

# The voices speak at about -25 dB of full scale, and seldom peak above -4 dB.
GAIN_DB = 3.0


def noise_for(request: SegmentRequest, phrase: int) -> list[np.random.Generator]:
    """Independent generators for a phrase's durations and for its frames."""
    return np.random.default_rng([request.seed, request.segment, phrase]).spawn(2)


def speak(
    voice: Voice,
    speaker: int,
    text: str,
    phrases: Sequence[Phrase],
    request: SegmentRequest,
    trace: Trace,
) -> Iterator[Speech | None]:
    """Each item runs at most one graph."""
    gain_db = float(request.options.get("gain_db", GAIN_DB))
    rate_hz = voice.config.sample_rate
    decoders: list[decoding.Decoder] = []
    words: Sequence[SpokenWord] = ()
    for index, phrase in enumerate(phrases):
        # Words come before any audio, so they need the durations of every phrase first.
        while len(decoders) < (len(phrases) if request.word_times else index + 1):
            decoders.append(_decoder(voice, speaker, phrases, len(decoders), request, trace))
            yield None
        if request.word_times and not index:
            with trace.stage(Stage.PREFILL), trace.timer("word_times"):
                words = _words(voice, phrases, decoders, request)
        decoder = decoders[index]
        while not decoder.finished:
            with trace.stage(Stage.SYNTH):
                first = not decoder.decoded_frames
                if (audio := decoder.advance()) is not None:
                    audio = waveform.amplified(audio, gain_db)
                    if first:
                        audio = waveform.opened(audio, rate_hz)
                    if decoder.finished:
                        audio = waveform.closed(audio, rate_hz, _pause(voice, phrase, request))
            if audio is None:
                yield None
            elif decoder.finished and phrase is phrases[-1]:
                yield Speech(audio, Finish.COMPLETE, text, words=words)
            else:
                yield Speech(audio, words=words)
                words = ()
    if not phrases:
        yield Speech(finish=Finish.COMPLETE)


def _decoder(
    voice: Voice,
    speaker: int,
    phrases: Sequence[Phrase],
    index: int,
    request: SegmentRequest,
    trace: Trace,
) -> decoding.Decoder:
    """Run the front for one phrase."""
    ids, options = phrases[index].ids, request.options
    with trace.stage(Stage.PREFILL), trace.timer("front"):
        duration_noise, frame_noise = noise_for(request, index)
        draws = duration_noise.standard_normal((2, len(ids)), np.float32)
        draws *= np.float32(options.get("noise_w_scale", voice.config.noise_w_scale))
        return decoding.Decoder(
            voice.prior(ids, speaker, draws),
            voice.parts,
            speaker=speaker,
            speed=request.speed,
            noise=frame_noise,
            noise_scale=float(options.get("noise_scale", voice.config.noise_scale)),
            trace=trace,
        )


def _pause(voice: Voice, phrase: Phrase, request: SegmentRequest) -> int:
    """The samples of silence after a phrase."""
    samples: int = round(phrase.pause_s / request.speed * voice.config.sample_rate)
    return samples


def _words(
    voice: Voice,
    phrases: Sequence[Phrase],
    decoders: Sequence[decoding.Decoder],
    request: SegmentRequest,
) -> Sequence[SpokenWord]:
    timed: list[TimedPhoneme] = []
    offset = 0
    for phrase, decoder in zip(phrases, decoders, strict=True):
        bounds = (offset + decoder.id_starts[phrase.bounds]).tolist()
        offset += decoder.samples + _pause(voice, phrase, request)
        timed += map(TimedPhoneme, [*phrase.phonemes, " "], bounds, [*bounds[1:], offset])
    phonemizer = voice.phonemizer
    return spoken_words(
        request.text, rules(voice.language, phonemizer.by_letter), timed, phonemizer.phonemes
    )
