import numpy as np
import pytest

from antiphon_workers.engines.piper import phonemes
from antiphon_workers.engines.piper.voice import Voice
from antiphon_workers.runtime.synthesis import Finish, SegmentRequest
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.phonemes.espeak import Espeak
from antiphon_workers.text.spoken import LETTERS_PASSED_OVER
from tests.workers.engines.piper.speaking import HIGH, MEDIUM, RATE_HZ, SENTENCE, speak

SHORT = "Hello there."


def test_the_seed_and_the_segment_decide_the_noise(engine):
    audio = speak(engine, SHORT, seed=7, segment=2).audio
    assert np.array_equal(speak(engine, SHORT, seed=7, segment=2).audio, audio)
    assert not np.array_equal(speak(engine, SHORT, seed=8, segment=2).audio, audio)
    assert not np.array_equal(speak(engine, SHORT, seed=7, segment=3).audio, audio)


def test_audio_is_the_same_whatever_else_runs_and_wherever_steps_end(engine, monkeypatch):
    requests = [
        {"text": "Hello there, how are you?", "seed": 1},
        {"text": "Yes.", "voice": HIGH},
        {"text": "It costs $5.", "speed": 1.5},
    ]
    alone = [speak(engine, **request).audio for request in requests]
    monkeypatch.setattr("antiphon_workers.models.stepwise._STEP_S", 0)
    states = {i: engine.start(SegmentRequest(**r), Trace()) for i, r in enumerate(requests)}
    chunks = [[] for _ in requests]
    while states:
        for i, speech in zip(list(states), engine.step(list(states.values())), strict=True):
            if speech.audio is not None:
                chunks[i].append(speech.audio)
            if speech.finish:
                del states[i]
    for together, expected in zip(chunks, alone, strict=True):
        assert np.array_equal(np.concatenate(together), expected)


def test_without_noise_the_seed_does_not_matter(engine):
    def audio(seed, **options):
        return speak(engine, SHORT, seed=seed, options=options).audio

    flat = {"noise_scale": "0", "noise_w_scale": "0"}
    assert np.array_equal(audio(1, **flat), audio(2, **flat))
    first, second = audio(1, noise_w_scale="0"), audio(2, noise_w_scale="0")
    assert len(first) == len(second)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("speed", [0.5, 1.25, 2.0])
def test_speed_scales_the_length(engine, speed):
    usual = len(speak(engine, SHORT).audio)
    assert len(speak(engine, SHORT, speed=speed).audio) == pytest.approx(usual / speed, rel=0.02)


def test_windows_start_short_and_grow_no_faster_than_they_buy_time(engine):
    seconds = [len(chunk) / RATE_HZ for chunk in speak(engine, SENTENCE).chunks]
    assert 0.4 < seconds[0] < 0.5
    assert seconds[1] == 2 * seconds[0]
    assert max(seconds) < 2.1


def test_sentences_join_with_a_pause_and_no_click(engine):
    audio = speak(engine, SHORT).audio
    assert audio[0] == 0
    assert not audio[-RATE_HZ // 5 - 1 :].any()
    sound = np.trim_zeros(audio)
    assert max(np.abs(sound[:5]).max(), np.abs(sound[-5:]).max()) < 0.002


def test_text_flushed_in_mid_sentence_gets_no_pause(engine):
    assert speak(engine, "Hello there and").audio[-10:].any()


def test_the_level_is_sensible_and_not_scaled_to_each_peak(engine):
    takes = [speak(engine, text).audio for text in (SENTENCE, SHORT, "Shush.")]
    assert -26 < 20 * np.log10(takes[0].std()) < -14
    assert np.ptp([np.abs(take).max() for take in takes]) > 0.05


def test_high_gain_is_limited_rather_than_clipped(engine):
    usual, loud = (speak(engine, SHORT, options={"gain_db": db}).audio for db in ("0", "15"))
    assert np.abs(usual).max() * 10 ** (15 / 20) > 1
    assert 0.9 < np.abs(loud).max() <= 1
    quiet = np.abs(usual) < 0.1
    assert np.allclose(loud[quiet][500:5000], usual[quiet][500:5000] * 10 ** (15 / 20), atol=1e-5)


@pytest.mark.parametrize(
    "text", ["", " \n", "...", "😀👍🏽", "<break/>", "---\n", "你好。", "\0\1"]
)
def test_nothing_speakable_gives_no_audio(engine, text):
    spoken = speak(engine, text)
    assert spoken.chunks == []
    assert spoken.finish is (Finish.UNREADABLE if text == "你好。" else Finish.COMPLETE)


@pytest.mark.parametrize(
    ("text", "notices"),
    [("Привет, мир.", 1), ("你好。", 1), ("Hi, Иван.", 1), ("Café π 😀", 0), ("[Hi](/мир)", 0)],
)
def test_letters_that_are_passed_over_give_a_notice(engine, text, notices):
    assert speak(engine, text).trace.notices == [LETTERS_PASSED_OVER] * notices


def test_double_brackets_are_text_and_not_phonemes(engine):
    bracketed, plain = (speak(engine, text).audio for text in ("Say [[cat]] now", "Say cat now"))
    assert np.array_equal(bracketed, plain)


def test_every_sentence_of_a_segment_is_spoken(engine):
    one, three = speak(engine, "Good day."), speak(engine, "Good day. Good day. Good day.")
    assert np.array_equal(three.audio[: len(one.audio)], one.audio)
    assert len(three.audio) == pytest.approx(3 * len(one.audio), rel=0.2)


def test_the_profile_gets_stages_timers_counters_and_the_words_read(engine):
    spoken = speak(engine, "It is $2.")
    assert spoken.normalized_text == "It is two dollars."
    assert spoken.phonemes == "ɪt ɪz tˈuː dˈɒləz."
    assert [span.stage for span in spoken.trace.spans][:3] == ["prepare", "prefill", "synth"]
    timers = {timer.name for timer in spoken.trace.timers}
    assert timers == {"normalize", "phonemize", "front", "flow", "vocoder"}
    assert spoken.trace.counts["windows"] == len(spoken.chunks)
    assert spoken.trace.counts["phonemes"] > 10


@pytest.fixture(scope="module")
def phonemizer(context):
    return Voice(MEDIUM, context).phonemizer


def phrases_of(phonemizer, text, trace):
    return list(phonemizer.phrases(phonemizer.read(text, trace), trace))


def test_one_text_leaves_nothing_behind_for_the_next(phonemizer):
    expected = phrases_of(phonemizer, SHORT, Trace())
    Espeak("en").passage("sixth..")
    assert phrases_of(phonemizer, SHORT, Trace()) == expected


@pytest.mark.parametrize("unit", ["and then some more words, ", "unbroken words "])
def test_a_very_long_sentence_is_spoken_whole_in_bounded_phrases(phonemizer, unit):
    phrases = phrases_of(phonemizer, unit * 40, trace := Trace())
    lengths = [len(phrase.symbols) for phrase in phrases]
    assert len(phrases) > 1
    assert max(lengths) <= phonemes.MOST_PHONEMES
    assert trace.take().counts["phonemes"] == sum(lengths)
    assert sum(str(phrase).count("wˈɜːdz") for phrase in phrases) == 40
    assert {str(phrase).endswith(", ") for phrase in phrases[:-1]} == {"," in unit}


def test_a_text_that_grows_when_read_gives_way_and_needs_one_phrase(engine):
    segment = engine.start(SegmentRequest(text="777,777,777,777 " * 18), trace := Trace())
    assert engine.step([segment])[0].gives_way
    while engine.step([segment])[0].audio is None:
        pass
    assert 0 < trace.take().counts["phonemes"] <= phonemes.MOST_PHONEMES


@pytest.mark.parametrize(
    ("text", "gives_way"),
    [("777,777,777,777 " * 5, True), ("and then some more words, " * 11, False)],
)
def test_timing_unusually_many_words_gives_way_to_other_calls(engine, text, gives_way):
    segment, steps = engine.start(SegmentRequest(text=text, word_times=True), Trace()), []
    while not steps or steps[-1].audio is None:
        steps += engine.step([segment])
    assert any(step.gives_way for step in steps) == gives_way
    assert [word.text.strip() for word in steps[-1].words] == text.split()
