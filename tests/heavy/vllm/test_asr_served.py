"""Both Qwen3-ASR engines through `StreamRecognize`, on a checkpoint fitted to four clips."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import torch

from antiphon_client import (
    AntiphonError,
    AudioEncoding,
    AudioFormat,
    Hotwords,
    Profile,
    RecognitionConfig,
    Transcript,
    TurnDetection,
    Update,
)
from tests.heavy.vllm.asr_fitted import (
    AS_FRENCH,
    CLIPS,
    HOTWORDS,
    RATE,
    WITH_HOTWORDS,
    write_fitted,
)
from tests.heavy.vllm.interpreters import as_the_servers_python
from tests.support.harness import serve

pytestmark = pytest.mark.timeout(900)

FLOATS = AudioFormat(encoding=AudioEncoding.AUDIO_ENCODING_PCM_F32LE, sample_rate_hz=RATE)
SILENCE = np.zeros(2 * RATE, np.float32)
both_engines = pytest.mark.parametrize("model", ["cpu", "vllm"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    torch.set_num_threads(1)
    folder = write_fitted(tmp_path_factory.mktemp("qwen3-asr"))
    common = f'source = "{folder}"\nthreads = 1\ncapacity = 8\nliveness_timeout_s = 60'
    text = f"""
        [models.cpu]
        engine = "qwen3-asr"
        {common}
        [models.fixed]
        engine = "qwen3-asr"
        {common}
        options = {{ fixed_segments = true }}
        [models.vllm]
        engine = "qwen3-asr-vllm"
        {common}
        python = "{sys.executable}"
        device = "cpu"
        options.vllm = {{ max_num_seqs = 4, kv_cache_memory_bytes = {64 << 20} }}
    """
    with ExitStack() as stack:
        with as_the_servers_python():
            running = stack.enter_context(serve(text, tmp_path_factory.mktemp("server")))
        yield running


def listen(server, model, audio, **fields):
    """The finals as (text, language), and the profile."""
    config = RecognitionConfig(model=model, format=FLOATS, **fields)
    with server.client.stream_recognize(audio.tobytes(), config) as stream:
        events = list(stream)
    finals = [(e.text, e.language) for e in events if isinstance(e, Transcript) and e.is_final]
    return finals, next(event for event in events if isinstance(event, Profile))


@both_engines
def test_four_callers_each_get_their_own_words_and_language(server, model):
    with ThreadPoolExecutor(len(CLIPS)) as pool:
        heard = list(pool.map(lambda clip: listen(server, model, clip.audio)[0], CLIPS))
    assert heard == [[(clip.text, clip.language)] for clip in CLIPS]


@both_engines
@pytest.mark.parametrize("clip", CLIPS, ids=lambda clip: clip.language)
def test_interims_grow_into_the_final(server, model, clip):
    config = RecognitionConfig(model=model, format=FLOATS, interim_results=True)
    with server.client.stream_recognize(config=config) as stream:
        transcripts = (event for event in stream if isinstance(event, Transcript))
        interims = []
        for part in np.split(clip.audio, [RATE, len(clip.audio) * 7 // 10])[:2]:
            stream.send(part.tobytes())
            interims.append(next(transcripts))
        stream.send(clip.audio[len(clip.audio) * 7 // 10 :].tobytes())
        stream.end()
        *later, final = transcripts
    assert (interims[0].text, interims[0].language) == (clip.opening, clip.language)
    assert (final.is_final, final.text, final.language) == (True, clip.text, clip.language)
    for interim in [*interims, *later]:
        assert not interim.is_final and interim.text in (clip.opening, clip.text)
        assert clip.text.startswith(interim.stable_text)


@both_engines
def test_pauses_part_utterances_and_silence_is_never_decoded(server, model):
    audio = np.concatenate([SILENCE, CLIPS[2].audio, SILENCE, CLIPS[0].audio, SILENCE])
    assert listen(server, model, audio)[0] == [(CLIPS[2].text, "de"), (CLIPS[0].text, "en")]
    finals, profile = listen(server, model, SILENCE, hotwords=HOTWORDS)
    assert (finals, profile.counters["tokens"]) == ([], 0)


@both_engines
def test_a_forced_language_reaches_the_model_and_unspoken_hotwords_add_nothing(server, model):
    assert listen(server, model, CLIPS[0].audio, language="fr")[0] == [(AS_FRENCH, "fr")]
    assert listen(server, model, CLIPS[1].audio, hotwords=HOTWORDS)[0] == [(CLIPS[1].text, "en")]


@both_engines
def test_hotwords_reach_the_prompt(server, model):
    assert listen(server, model, CLIPS[2].audio, hotwords=HOTWORDS)[0] == [(WITH_HOTWORDS, "de")]


@both_engines
def test_finished_words_end_a_turn_and_an_update_reaches_the_next(server, model):
    turn = np.concatenate([SILENCE, CLIPS[2].audio, SILENCE]).tobytes()
    config = RecognitionConfig(
        model=model,
        format=FLOATS,
        turn_detection=TurnDetection.TURN_DETECTION_SEMANTIC,
        endpoint_silence_ms=9000,
    )
    script = [turn, Update(hotwords=Hotwords(words=HOTWORDS)), turn]
    events = server.client.stream_recognize(script, config)
    texts = [event.text for event in events if isinstance(event, Transcript)]
    assert texts == [CLIPS[2].text, WITH_HOTWORDS]


@pytest.mark.parametrize("fields", [{}, {"language": "en"}, {"hotwords": HOTWORDS}])
def test_silence_that_reaches_the_model_gives_no_words(server, fields):
    finals, profile = listen(server, "fixed", SILENCE, **fields)
    assert not any(text for text, _ in finals)
    assert profile.counters["tokens"]


@both_engines
def test_word_times_are_not_offered_and_are_refused(server, model):
    (listed,) = (each for each in server.client.list_models() if each.name == model)
    assert listed.capabilities.hotwords and not listed.capabilities.word_times
    assert set(listed.languages) == {"zh", "en", "yue", "de", "fr"}
    with pytest.raises(AntiphonError, match="word_times"):
        listen(server, model, SILENCE, word_times=True)
