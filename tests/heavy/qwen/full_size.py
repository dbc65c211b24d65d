"""The agreement test at the 0.6B size. It takes minutes, so only `make test-qwen-full` runs it."""

import numpy as np
import pytest

from tests.heavy.qwen.package import greedy_case, run_package
from tests.support.checkpoints.qwen3_tts import write_checkpoint
from tests.support.teacher_forcing import load_engine
from tests.workers.engines.qwen3_tts.speaking import request, speak


@pytest.mark.timeout(1800)
def test_codes_and_audio_are_the_packages_at_full_size(tmp_path):
    folder = write_checkpoint(tmp_path / "model", tiny=False, ends=False)
    # The sizes of the released files. The speech tokenizer's header has 32 bytes more here.
    assert (folder / "model.safetensors").stat().st_size == 1_811_626_576
    assert (folder / "speech_tokenizer/model.safetensors").stat().st_size == 682_293_092 + 32

    asked = request(language="en", frames=16, sampling={"temperature": 0})
    expected = run_package(folder, [greedy_case(asked)])
    spoken = speak(load_engine(folder, "fp32", tmp_path / "derived", threads=1), asked)
    assert expected["faulty_tensors"].tolist() == []
    np.testing.assert_array_equal(spoken.codes, expected["codes_0"])
    difference = np.abs(spoken.audio - expected["audio_0"]).max()
    print(f"{spoken.codes.size} codes agree, and the audio is within {difference:.1e}")
    assert difference < 1e-4 < spoken.audio.std() / 100
