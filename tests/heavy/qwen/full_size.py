"""The agreement test at the 0.6B size. It takes minutes, so only `make test-qwen-full` runs it."""

import numpy as np
import pytest

from tests.heavy.qwen.package import expected, greedy_case, run_package
from tests.support.checkpoints.qwen3_tts import write_checkpoint
from tests.support.teacher_forcing import load_engine
from tests.workers.engines.qwen3_tts.speaking import recording, request, speak_together


@pytest.mark.timeout(1800)
def test_codes_and_audio_are_the_packages_at_full_size(tmp_path):
    folder = write_checkpoint(tmp_path / "model", tiny=False, ends=False)
    # The sizes of the released files. The speech tokenizer's header has 32 bytes more here.
    assert (folder / "model.safetensors").stat().st_size == 1_811_626_576
    assert (folder / "speech_tokenizer/model.safetensors").stat().st_size == 682_293_092 + 32

    check(folder, [request(language="en", frames=16, sampling={"temperature": 0})])


@pytest.mark.timeout(1800)
def test_a_clone_is_the_packages_at_full_size(tmp_path):
    folder = write_checkpoint(tmp_path / "model", kind="base", tiny=False, ends=False)
    greedy = {"voice": "", "frames": 8, "sampling": {"temperature": 0}}
    check(folder, [request(reference=recording(2.5, text), **greedy) for text in ("Hello.", "")])


def check(folder, requests):
    results = run_package(folder, [greedy_case(asked) for asked in requests])
    assert results["faulty_tensors"].tolist() == []
    engine = load_engine(folder, "fp32", folder.parent / "derived", threads=1)
    for number, spoken in enumerate(speak_together(engine, requests)):
        codes, audio = expected(results, number)
        np.testing.assert_array_equal(spoken.codes, codes)
        difference = np.abs(spoken.audio - audio).max()
        print(f"{spoken.codes.size} codes agree, and the audio is within {difference:.1e}")
        assert difference < 1e-4 < spoken.audio.std() / 100
