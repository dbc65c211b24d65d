"""Word times, pauses and pronunciations. The scripted engine gives each letter 0.1 s."""

import asyncio
import io
import math

import av
import pytest

from antiphon_client import (
    AsyncClient,
    AudioEncoding,
    AudioFormat,
    Clear,
    Cleared,
    FinishReason,
    Flush,
    Flushed,
    Pause,
    Sampling,
    SegmentEnd,
    SegmentStart,
    SpokenWords,
    SynthesisAudio,
    SynthesisConfig,
    heard,
)
from tests.support.reloading import rewrite
from tests.support.scripted import (
    audio_of,
    expected_pcm,
    failing,
    model,
    of,
    order,
    scripted_server,
    until,
)

MODELS = (
    model("timed"),
    model("slow", options={"decode_ms": 10}),
    model("untimed", options={"word_times": False}),
)
TIMED = SynthesisConfig(word_times=True, seed=1)
LONG = "One two three four five six seven eight nine ten eleven twelve thirteen fourteen. "


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    table = '[pronunciations]\nXarelto = "zah-rel-toe"\n"St. John\'s wort" = "saint wurt"\n'
    with scripted_server(tmp_path_factory.mktemp("words"), table, *MODELS) as server:
        yield server


def speak(client, source, **fields):
    with client.stream_synthesize(source, SynthesisConfig(seed=1, **fields)) as stream:
        return list(stream)


def words_of(events):
    return [word for event in of(SpokenWords, events) for word in event.words]


def tenths(words, rate_hz=16_000):
    unit = rate_hz / 10
    return [(w.text, w.sample_offset / unit, w.end_sample_offset / unit) for w in words]


def check_words(events):
    """Each word comes in its segment, before its audio, and whole segments lose no text."""
    sent = last_end = 0
    for event in events:
        match event:
            case SegmentStart():
                start, text = event, ""
            case SpokenWords():
                assert event.segment == start.segment
                for word in event.words:
                    assert max(sent, last_end) <= word.sample_offset <= word.end_sample_offset
                    last_end, text = word.end_sample_offset, text + word.text
            case SynthesisAudio():
                sent += len(event.data) // 2
            case SegmentEnd():
                last_end = 0
                whole = event.finish_reason == FinishReason.FINISH_REASON_COMPLETE
                assert start.text == text if whole else start.text.startswith(text)


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
def test_words_are_exact_at_any_rate_and_come_before_their_audio(client, rate_hz):
    output = AudioFormat(sample_rate_hz=rate_hz)
    source = [" It is $4.", "50. Bye!", Flush(), " ", Flush(), "😀"]
    events = speak(client, source, word_times=True, format=output)
    check_words(events)
    assert tenths(words_of(events), rate_hz) == [
        (" It ", 0, 2),
        ("is ", 2, 4),
        ("$4.50. ", 4, 7),
        ("Bye!", 7, 10),
        (" ", 10, 10),
        ("😀", 10, 10),
    ]
    plain = speak(client, source, format=output)
    assert not words_of(plain) and audio_of(plain) == audio_of(events)


def test_a_unary_reply_has_the_words_of_a_stream(client):
    words = client.synthesize("Hi there. Bye.", TIMED).words
    assert list(words) == words_of(speak(client, "Hi there. Bye.", word_times=True))
    assert [heard(words, at) for at in (3199, 3200, 99_999)] == ["", "Hi ", "Hi there. Bye."]
    assert heard(words, 99_999, since=11_200) == "Bye."


def test_after_a_clear_only_what_was_sent_counts_as_heard(client):
    config = SynthesisConfig(word_times=True, max_lead_ms=100)
    with client.stream_synthesize(config=config) as stream:
        stream.send("Go Supercalifragilisticexpialidociously on and on. " + LONG)
        events = until(SpokenWords, stream) + until(SpokenWords, stream)
        stream.send(Clear())
        events += until(Cleared, stream)
        cut = of(SegmentEnd, events)[-1].end_sample_offset
        assert len(words_of(events)) == 2 and words_of(events)[1].end_sample_offset > cut
        stream.send("A b.")
        stream.end()
        events += stream
        assert words_of(events)[2].sample_offset == cut
        assert (stream.heard(10**9), stream.heard(10**9, since=cut)) == ("Go A b.", "A b.")
    check_words(events)


def test_the_asyncio_client_knows_what_was_heard_too(node):
    async def run():
        async with AsyncClient(node.address) as client:
            async with client.stream_synthesize(["Hi", Pause(duration_ms=50), "you"], TIMED) as s:
                assert len(words_of([event async for event in s])) == 2
                assert (s.heard(8799), s.heard(8800)) == ("Hi", "Hiyou")
            async with client.stream_synthesize("Hi") as untimed:
                with pytest.raises(ValueError, match="word_times"):
                    untimed.heard(0)

    asyncio.run(run())


def test_words_are_neither_lost_nor_doubled_with_a_worker(node, client):
    config = SynthesisConfig(model="slow", word_times=True, seed=1)
    with client.stream_synthesize(config=config) as stream:
        stream.send(LONG * 3)
        events = until(SynthesisAudio, stream)
        order(node.folder, "slow", "crash")
        stream.send("The end.")
        stream.end()
        events += stream
    assert events[-1].counters["workers_lost"] == 1
    check_words(events)
    assert words_of(events) == words_of(speak(client, LONG * 3 + "The end.", word_times=True))


def test_a_segment_that_is_cut_short_has_only_the_words_that_began(client):
    events = speak(client, "Ab cd ef.", word_times=True, sampling=Sampling(max_steps=3))
    assert [word.text for word in words_of(events)] == ["Ab ", "cd "]


def test_words_that_are_not_the_text_fail_their_segment(client):
    events = speak(client, "A MISQUOTE here. Fine.", word_times=True)
    assert "not the text" in of(SegmentEnd, events)[0].detail
    assert [word.text for word in words_of(events)] == ["Fine."]


def test_models_say_what_they_take(client):
    timed, _, untimed = client.list_models()
    assert timed.capabilities.word_times and not untimed.capabilities.word_times
    assert untimed.capabilities.pause and untimed.capabilities.pronunciations
    assert (untimed.limits.max_pause_ms, untimed.limits.max_pronunciations) == (10_000, 500)
    with failing("INVALID_ARGUMENT", "UNSUPPORTED_OPTION", "word_times"):
        client.synthesize("Hi.", SynthesisConfig(model="untimed", word_times=True))


def test_a_pause_speaks_what_is_buffered_and_then_adds_its_silence(client):
    source = [Pause(duration_ms=50), "Hi", Pause(duration_ms=2500), Pause(), "you"]
    events = speak(client, source, model="untimed")
    speech = expected_pcm(1, 2, 3)
    assert audio_of(events) == bytes(1600) + speech[:6400] + bytes(80_000) + speech[6400:]
    assert [start.sample_offset for start in of(SegmentStart, events)] == [800, 44_000]


@pytest.mark.parametrize("encoding", ["WAV", "FLAC"])
def test_a_pause_alone_is_a_whole_file(client, encoding):
    output = AudioFormat(encoding=AudioEncoding.Value(f"AUDIO_ENCODING_{encoding}"))
    data = audio_of(speak(client, [Pause(duration_ms=250)], format=output))
    with av.open(io.BytesIO(data)) as file:
        assert sum(frame.samples for frame in file.decode()) == 4000


def test_a_clear_ends_a_pause_and_drops_those_behind_it(client):
    with client.stream_synthesize(config=SynthesisConfig(max_lead_ms=40)) as stream:
        for item in (Pause(duration_ms=10_000), Pause(duration_ms=10_000), Flush(id="f")):
            stream.send(item)
        events = until(SynthesisAudio, stream)
        stream.send(Clear())
        stream.end()
        events += stream
    assert len(audio_of(events)) < 10 * 32_000
    assert of(Flushed, events) == [Flushed(id="f", interrupted=True)]


@pytest.mark.parametrize(
    ("duration_ms", "reason"),
    [(-1, "INVALID_EVENT"), (math.nan, "INVALID_EVENT"), (10_001, "LIMIT_EXCEEDED")],
)
def test_a_pause_has_limits(client, duration_ms, reason):
    with failing("INVALID_ARGUMENT", reason, "pause.duration_ms"):
        speak(client, [Pause(duration_ms=duration_ms)])


def test_a_break_is_silence_and_an_alias_keeps_the_callers_text(client):
    text = 'Hi<break time="250ms"/><sub alias="you all">u</sub> <mark x="1"'
    events = speak(client, list(text), word_times=True)
    assert [start.sample_offset for start in of(SegmentStart, events)] == [0, 3200 + 4000]
    assert audio_of(events)[6400:14_400] == bytes(8000)
    assert "".join(word.text for word in words_of(events)) == text
    assert len(audio_of(events)) == 14_400 + 3200 * len("youall")
    assert any("broken tag" in notice for notice in events[-1].notices)


def said(events):
    return "".join(end.normalized_text for end in of(SegmentEnd, events))


def test_any_engine_is_given_respellings_and_the_caller_its_own_text(client):
    text = "ECHO XARELTO, SQL and st. John’s wort."
    events = speak(client, list(text), model="untimed", pronunciations={"sql": "sequel"})
    assert said(events) == "ECHO zah-rel-toe, sequel and saint wurt."
    assert [start.text for start in of(SegmentStart, events)] == [text]
    assert said(speak(client, "ECHO Xarelto SQL", pronunciations={"xarelto": "x"})) == "ECHO x SQL"


def test_respelled_words_keep_their_written_form_and_get_their_spoken_times(client):
    own = {"NYC": "new york", "a fib": "ay fibb"}
    events = speak(client, "NYC's a fib: St. John's wort!", word_times=True, pronunciations=own)
    assert tenths(words_of(events)) == [
        ("NYC's ", 0, 8),
        ("a ", 8, 10),
        ("fib: ", 10, 14),
        ("St. John's wort!", 14, 23),
    ]


@pytest.mark.parametrize(
    ("entries", "reason", "cause"),
    [
        ({"secret": " "}, "INVALID_CONFIG", "needs both"),
        ({"": "secret"}, "INVALID_CONFIG", "needs both"),
        ({"secret": "a" * 101}, "INVALID_CONFIG", "over 100 characters"),
        ({"secret": "a", "SECRET": "b"}, "INVALID_CONFIG", "two respellings"),
        ({str(n): "secret" for n in range(501)}, "LIMIT_EXCEEDED", "at most 500"),
    ],
)
def test_bad_pronunciations_are_refused_without_being_quoted(client, entries, reason, cause):
    with failing("INVALID_ARGUMENT", reason, "pronunciations", cause) as caught:
        client.synthesize("Hi.", SynthesisConfig(pronunciations=entries))
    assert "secret" not in caught.value.message.lower()


def test_a_reload_changes_the_pronunciations_of_new_calls_only(node, client):
    with client.stream_synthesize() as stream:
        next(stream)
        rewrite(node, '[pronunciations]\nxarelto = "other"\n', *MODELS)
        assert not client.reload().replaced
        stream.send("ECHO Xarelto")
        stream.end()
        assert said(list(stream)) == "ECHO zah-rel-toe"
    assert said(speak(client, "ECHO Xarelto")) == "ECHO other"

    rewrite(node, '[pronunciations]\nNode.js = "node jay ess"\n', *MODELS)
    with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", "'Node' is cut at a dot"):
        client.reload()
