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
from antiphon_workers.models.spectrum import mel_filters
from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.recognition import Query
from antiphon_workers.runtime.trace import Trace
from tests.support import whisper_peer
from tests.support.scoring import as_floats, words
from tests.support.texts import LONG, PARAGRAPH
from tests.workers.engines.whisper.asking import CLIP, SENTENCE, answer, in_folder, start
from tests.workers.recognition.calls import RATE, Call, silence
from tests.workers.recognition.tones import make_task


def decoder_passes(trace):
    return next(timer.calls for timer in trace.take().timers if timer.name == "decoder")


def test_a_draft_saves_passes_and_changes_no_word(whisper):
    state = start(whisper, trace := Trace())
    from_scratch, passes = answer(whisper, state), decoder_passes(trace)
    assert answer(whisper, state) == from_scratch
    assert decoder_passes(trace) == 1 < passes

    answer(whisper, state, CLIP[: 3 * RATE // 2])
    assert answer(whisper, state) == from_scratch


@pytest.mark.slow
def test_a_long_utterances_interims_leave_settled_audio_behind(whisper_call, server, monkeypatch):
    text = f"{LONG} {PARAGRAPH}"
    config = SynthesisConfig(seed=1, format=AudioFormat(sample_rate_hz=RATE))
    audio = as_floats(server.client.synthesize(text, config).audio)[: 19 * RATE]
    encoded_s, mel = [], Model.mel
    monkeypatch.setattr(Model, "mel", lambda m, a: encoded_s.append(len(a) / RATE) or mel(m, a))
    call = whisper_call(language="en", interim_results=True, endpoint_silence_ms=0).say(audio, 2)
    interim = words(call.interims[-1].text)
    assert len(audio) == 19 * RATE and max(encoded_s) < 16
    assert jiwer.wer(" ".join(words(text)[: len(interim)]), " ".join(interim)) < 0.1

    [final] = call.finish().finals
    assert encoded_s[-1] == len(audio) / RATE and len(interim) > 40
    assert final.text.startswith(call.interims[-1].stable_text)


def test_more_settled_text_than_the_decoder_holds_is_kept(whisper):
    settled = " ".join(["yes"] * 460)
    final = answer(whisper, start(whisper, language="en"), settled_text=settled, final=True)
    assert final.text == settled and final.cut_short


def test_each_utterance_of_a_query_has_its_own_language(whisper, recordings):
    spanish = recordings(file="fleurs-es-003.flac")[0][1][RATE : 5 * RATE]
    audio = np.concatenate([CLIP, spanish])
    spans = (0, len(CLIP)), (len(CLIP), len(audio))
    heard = answer(whisper, start(whisper, language="en"), audio, spans=spans)
    assert [language for language, _ in heard.languages] == ["en", "es"]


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
def test_hotwords_are_not_echoed_even_without_a_detector_and_checking_encodes_nothing(
    whisper, audio
):
    task = make_task(whisper, fixed_segments=True, segment_seconds=5.0)
    hotwords = ["Antiphon", "Kubernetes", "Envoy"]
    call = Call(task, whisper, hotwords=hotwords, language="en").say(audio, 60).finish()
    assert not {"antiphon", "kubernetes", "envoy"} & set(words(call.text))
    timers = [timer for event in call.events for timer in event.trace.timers]
    assert sum(event.trace.counts["heard_without_hotwords"] for event in call.events) == 1
    assert sum(timer.calls for timer in timers if timer.name == "mel") == 1


@pytest.mark.parametrize("bands", [80, 128])
def test_the_mel_filters_are_whispers(bands):
    assert (
        pytest.approx(FeatureExtractor(feature_size=bands).mel_filters, abs=1e-6)
        == mel_filters(bands).T
    )


@pytest.mark.slow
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
