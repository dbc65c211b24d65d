import dataclasses

import jiwer
import numpy as np
import pytest
from faster_whisper import WhisperModel
from faster_whisper.feature_extractor import FeatureExtractor

from antiphon_client import AudioFormat, SynthesisConfig
from antiphon_workers.engines.whisper.engine import WhisperEngine
from antiphon_workers.engines.whisper.model import Model
from antiphon_workers.engines.whisper.search import continuation
from antiphon_workers.engines.whisper.trimming import Passed
from antiphon_workers.models.spectrum import mel_filters
from antiphon_workers.recognition.stable_text import StableText
from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.recognition import Query
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text import hotwords
from tests.support import whisper_peer
from tests.support.scoring import as_floats, words
from tests.support.texts import LONG, PARAGRAPH
from tests.workers.engines.whisper.asking import CLIP, SENTENCE, answer, in_folder, start
from tests.workers.recognition.calls import RATE, silence


def decoder_passes(trace):
    return next(timer.calls for timer in trace.take().timers if timer.name == "decoder")


def test_a_draft_saves_passes_and_changes_no_word(whisper):
    state = start(whisper, trace := Trace())
    from_scratch, passes = answer(whisper, state), decoder_passes(trace)
    assert answer(whisper, state) == from_scratch
    assert decoder_passes(trace) == 1 < passes

    answer(whisper, state, CLIP[: 3 * RATE // 2])
    assert answer(whisper, state) == from_scratch


def test_a_long_utterances_interims_leave_settled_audio_behind(whisper, server, monkeypatch):
    text = f"{LONG} {PARAGRAPH}"
    config = SynthesisConfig(seed=1, format=AudioFormat(sample_rate_hz=RATE))
    audio = as_floats(server.client.synthesize(text, config).audio)[: 27 * RATE]
    encoded_s, mel = [], Model.mel
    monkeypatch.setattr(Model, "mel", lambda m, a: encoded_s.append(len(a) / RATE) or mel(m, a))
    state, stable = start(whisper, language="en"), StableText()
    for end in [*range(4 * RATE, len(audio), 2 * RATE), len(audio)]:
        interim = stable.update(
            answer(whisper, state, audio[:end], settled_text=stable.settled).text
        )
    assert len(audio) > 22 * RATE and max(encoded_s) < 16
    assert jiwer.wer(" ".join(words(text)), " ".join(words(interim))) < 0.1

    final = answer(whisper, state, audio, settled_text=stable.settled, final=True)
    assert encoded_s[-1] == len(audio) / RATE and final.text.startswith(stable.settled)
    assert words(final.text)[-2:] == words(interim)[-2:]


def test_interims_never_settle_more_than_a_final_has_room_for(whisper):
    state = start(whisper, language="en", word_times=True)
    passed = " ".join(["yes"] * 440)
    state.transcription.tokens = tokens = whisper._vocabulary.encode(passed)
    state.transcription.passed = Passed(RATE, tuple(tokens))
    assert len(tokens) == 440
    audio = np.concatenate([silence(1), CLIP])
    interim = answer(whisper, state, audio, settled_text=passed)
    assert words(interim.text)[440:] == SENTENCE[:3]
    assert answer(whisper, state, audio, settled_text=interim.text, final=True).words


def test_settled_text_is_continued_even_where_the_model_would_differ(whisper):
    hypothesis = answer(whisper, start(whisper, language="en"), settled_text="The surfer is")
    assert hypothesis.text.startswith("The surfer is")
    assert words(hypothesis.text)[-3:] == SENTENCE[-3:]


def test_a_query_that_was_dropped_leaves_no_trace(whisper):
    state = start(whisper)
    whisper.ask(state, Query(audio=CLIP[::-1]))
    assert whisper.step([state]) == [None]
    assert words(answer(whisper, state).text) == SENTENCE


def test_a_given_language_is_used_and_a_likely_one_is_overruled(whisper):
    assert answer(whisper, start(whisper, language="de")).language == "de"
    assert answer(whisper, start(whisper, likely_language="de")).language == "en"


def test_a_loop_is_cut_and_not_fed_back(whisper):
    state = start(whisper, trace := Trace(), language="en")
    logits = whisper._model.logits
    phrase = whisper._vocabulary.encode("ready to listen")
    calls = iter(range(10_000))

    def looping(hidden):
        scores = logits(hidden)
        scores[0, phrase[next(calls) % len(phrase)]] = 1000
        return scores

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whisper._model, "logits", looping)
        hypothesis = answer(whisper, state)
    assert len(words(hypothesis.text)) == 3 and hypothesis.cut_short
    assert trace.take().counts["hypotheses_cut_short"] == 1
    assert words(answer(whisper, state).text) == SENTENCE


def test_a_draft_is_picked_up_again_after_a_changed_word():
    draft = [1, 2, 3, 4, 5]
    assert continuation([], draft) == draft
    assert continuation([1, 9], draft) == []
    assert continuation([1, 9, 9, 3], draft) == [4, 5]


@pytest.mark.parametrize(
    "audio",
    [silence(2), np.random.default_rng(0).normal(0, 0.05, 2 * RATE).astype(np.float32)],
    ids=["silence", "hiss"],
)
def test_hotwords_are_not_echoed_even_without_voice_activity_detection(whisper, audio):
    state = start(whisper, hotwords=("Antiphon", "Kubernetes", "Envoy"), language="en")
    assert not {"antiphon", "kubernetes", "envoy"} & set(words(answer(whisper, state, audio).text))


def test_copied_hotwords_are_told_from_spoken_ones():
    listed = ["Antiphon", "Kubernetes", "Envoy"]
    assert hotwords.looks_copied("Envoy.", listed)
    assert hotwords.looks_copied("Thanks, Kubernetes, Envoy.", listed)
    assert not hotwords.looks_copied("Envoy fronts Antiphon.", listed)
    assert hotwords.sounds_like("Antiphon.", "anti-fawn")
    assert not hotwords.sounds_like("Antiphon.", "you")


@pytest.mark.parametrize("bands", [80, 128])
def test_the_mel_filters_are_whispers(bands):
    assert (
        pytest.approx(FeatureExtractor(feature_size=bands).mel_filters, abs=1e-6)
        == mel_filters(bands).T
    )


def test_a_folder_in_ctranslate2s_format_loads_and_agrees_with_ctranslate2(
    whisper_context, tmp_path
):
    whisper_peer.write_ctranslate2(whisper_peer.download("openai/whisper-tiny"), tmp_path, "int8")
    segments, _ = WhisperModel(str(tmp_path), "cpu", cpu_threads=1).transcribe(
        CLIP, language="en", beam_size=1
    )
    engine = WhisperEngine(in_folder(whisper_context, tmp_path))
    ours = answer(engine, start(engine)).text
    assert words(ours) == words(next(segments).text) == SENTENCE


@pytest.mark.parametrize("name", ["model.bin", "model.safetensors"])
def test_a_file_that_is_not_a_model_is_refused_with_a_remedy(whisper_context, tmp_path, name):
    (tmp_path / name).write_bytes(b"not a model, but long enough to have a header")
    with pytest.raises(SetupError, match=r"not a whole Whisper checkpoint.*point `source`"):
        WhisperEngine(in_folder(whisper_context, tmp_path))


def test_a_gpu_is_refused_rather_than_ignored(whisper_context):
    with pytest.raises(SetupError, match="CPU only"):
        WhisperEngine(dataclasses.replace(whisper_context, device="cuda:0"))


def test_speech_that_breaks_off_in_a_word_has_its_ending_doubted(whisper):
    def doubted(audio):
        return answer(whisper, start(whisper, language="en"), audio, final=True).ending_in_doubt

    assert any(doubted(np.pad(CLIP[:end], (0, 4096))) for end in (24_000, 31_200))
    assert not doubted(CLIP)
