from antiphon_workers.text.repetition import runaway_start


def kept(tokens):
    return runaway_start(tokens, decode, 60, out_of_room=True)


def test_only_long_repetition_counts_as_a_loop():
    assert kept([1, 2, 3] + [4, 5] * 6) is None
    assert kept([1, 2, 3] + [4, 5] * 12) == 5
    assert kept([1, *range(10, 20), *range(10, 20)]) is None
    assert kept([1, *list(range(10, 20)) * 3]) == 11


def decode(tokens):
    return "".join({0: ","}.get(token, f" w{token}") for token in tokens)


def test_a_loop_is_a_runaway_only_if_the_audio_cannot_have_held_it():
    tokens = [1, 2] + [3, 0] * 14
    assert runaway_start(tokens, decode, 4.0, out_of_room=False) is None
    assert runaway_start(tokens, decode, 1.5, out_of_room=False) == 4
    assert runaway_start(tokens, decode, 4.0, out_of_room=True) == 4


def test_a_longer_phrase_takes_longer_to_say():
    tokens = list(range(10, 20)) * 3
    assert runaway_start(tokens, decode, 8.0, out_of_room=False) is None
    assert runaway_start(tokens, decode, 3.0, out_of_room=False) == 10


def test_text_that_does_not_repeat_is_no_runaway_however_long():
    assert runaway_start(list(range(1, 400)), decode, 1.0, out_of_room=True) is None
