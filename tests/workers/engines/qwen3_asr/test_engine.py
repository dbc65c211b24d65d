"""The CPU engine on random weights: what it reuses and batches never changes what it hears."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from antiphon_workers.engines.qwen3_asr.engine import Qwen3AsrEngine
from antiphon_workers.engines.qwen3_asr.model import MAX_BATCH
from antiphon_workers.models.qwen3_asr.transcription import MAX_HOTWORD_TOKENS
from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ as RATE
from tests.workers.engines.qwen3_asr.listening import Listener, context, hear_together, speech


def work_done(listener):
    trace = listener.trace.take()
    return {timer.name: timer.calls for timer in trace.timers} | dict(trace.counts)


@pytest.mark.parametrize("louder_later", [False, True])
def test_growing_audio_gives_what_a_fresh_start_gives(engine, louder_later):
    audio = speech(20)
    if louder_later:
        audio[: 11 * RATE] *= 0.01
    listener, settled, answers = Listener(engine, language="en"), "", set()
    for seconds in (0.3, 0.9, 1.0, 1.01, 4, 7.99, 8, 8.01, 8.5, 10, 12, 16.2, 20, 15):
        part, fresh = audio[: round(seconds * RATE)], Listener(engine, language="en")
        hypothesis = listener.hear(part, settled_text=settled)
        assert hypothesis == fresh.hear(part, settled_text=settled)
        np.testing.assert_array_equal(listener.state.memory.prompt, fresh.state.memory.prompt)
        assert hypothesis.text.startswith(settled)
        settled = hypothesis.text[: len(settled) + int(seconds > 4)].strip()
        answers.add(hypothesis.text)
    assert len(answers) > 10


def test_finished_windows_are_neither_encoded_nor_read_again(engine):
    listener = Listener(engine)
    listener.hear(speech(17.5))
    assert work_done(listener)["encoder_blocks"] == 18
    listener.hear(speech(19))
    work = work_done(listener)
    assert (work["encoder_blocks"], work["encoder_windows"]) == (2, 1)
    assert work["positions_reused"] > 16 * 13


def test_a_louder_frame_raises_the_floor_under_finished_windows(engine):
    audio = np.concatenate([0.01 * speech(9), speech(1)])
    listener = Listener(engine)
    listener.hear(audio[: 9 * RATE])
    work_done(listener)
    listener.hear(audio)
    assert work_done(listener)["encoder_windows"] == 2


def test_a_right_draft_needs_no_decoding(engine):
    listener = Listener(engine)
    tokens = listener.tokens(speech(6))
    assert work_done(listener)["decoder"] == len(tokens) - 1
    listener.ask(speech(6))
    completion = listener.state.transcription.completion
    completion.draft = [*tokens[:-4], tokens[-4] + 1, *tokens[-3:-1]]
    hear_together(engine, [listener])
    assert (completion.tokens, work_done(listener)["decoder"]) == (tokens, 3)


def test_a_query_dropped_at_any_step_leaves_nothing_wrong_behind(engine):
    expected = Listener(engine).hear(speech(10))
    for steps in range(1, 9):
        listener = Listener(engine).ask(speech(17))
        for _ in range(steps):
            assert engine.step([listener.state]) == [None]
        assert listener.hear(speech(10)) == expected


def test_streams_are_decoded_together_and_each_gets_its_own_answer(engine):
    cases = [
        (speech(2 + n), {"language": ("", "de")[n % 2], "hotwords": (f"name {n}",)})
        for n in range(MAX_BATCH)
    ]
    listeners = [Listener(engine, **request).ask(audio) for audio, request in cases]
    together = hear_together(engine, listeners)
    assert together == [Listener(engine, **request).hear(audio) for audio, request in cases]
    assert len({hypothesis.text for hypothesis in together}) == MAX_BATCH
    assert max(each.trace.take().peaks["max_decode_batch"] for each in listeners) > 2


def test_a_final_is_not_slowed_by_the_prompt_of_an_interim(engine):
    final, interim = Listener(engine).ask(speech(3), final=True), Listener(engine).ask(speech(9))
    while engine.step([final.state, interim.state])[0] is None:
        pass
    assert "encoder_blocks" not in work_done(interim)


def test_the_longest_request_fits(checkpoint, tmp_path):
    engine = Qwen3AsrEngine(context(checkpoint, tmp_path))
    listener = Listener(engine, language="yue", hotwords=("7" * MAX_HOTWORD_TOKENS,))
    settled = "1234567890" * 69
    assert listener.hear(speech(28), settled_text=settled).text.startswith(settled)


def test_int8_stays_close_to_fp32(engine, checkpoint, tmp_path):
    exact, rounded = Listener(engine), Listener(Qwen3AsrEngine(context(checkpoint, tmp_path)))
    assert exact.tokens(speech(9))[0] == rounded.tokens(speech(9))[0]
    error = rounded.state.memory.prompt - exact.state.memory.prompt
    assert 0 < error.std() < 0.03 * exact.state.memory.prompt.std()


def test_weights_may_be_in_several_files_and_leave_out_the_tied_head(engine, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    del tensors["thinker.lm_head.weight"]
    (folder / "model.safetensors").unlink()
    for part in (0, 1):
        save_file(dict(list(tensors.items())[part::2]), folder / f"model-{part}.safetensors")
    sharded = Qwen3AsrEngine(context(folder, tmp_path, precision="fp32", tokens_per_second=3.0))
    assert Listener(sharded).hear(speech(3)) == Listener(engine).hear(speech(3))

    (folder / "model-1.safetensors").unlink()
    with pytest.raises(SetupError, match=r"lacks the tensor thinker\."):
        Qwen3AsrEngine(context(folder, tmp_path))


def test_unusable_settings_are_named(checkpoint, tmp_path):
    with pytest.raises(SetupError, match="qwen3-asr-vllm"):
        Qwen3AsrEngine(dataclasses.replace(context(checkpoint, tmp_path), device="cuda:0"))
    with pytest.raises(SetupError, match="tokens_per_second"):
        Qwen3AsrEngine(context(checkpoint, tmp_path, tokens_per_second=0.0))
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    flat = json.loads((folder / "config.json").read_text())["thinker_config"]
    (folder / "config.json").write_text(json.dumps(flat))
    with pytest.raises(SetupError, match="makers' format"):
        Qwen3AsrEngine(context(folder, tmp_path))
