"""The official engine behind a real server, against the same package run alone."""

import hashlib
import io
import json
import shutil
import wave

import grpc
import numpy as np
import pytest

from antiphon_client import AntiphonError, FinishReason, Reference, Sampling, SynthesisConfig
from antiphon_client.local import LocalServerError
from tests.heavy.qwen.package import official_python, run_package
from tests.support.checkpoints.qwen3_tts import write_checkpoint
from tests.support.harness import antiphon, eventually, serve

TEXT = "Thank you for calling."
ENDLESS = "1234567890" * 9 + "."
FRAMES = 12


def model(name, source, *lines, engine="qwen3-tts-official"):
    head = f'[models.{name}]\nengine = "{engine}"\nsource = "{source}"\nthreads = 1\n'
    return head + "".join(f"{line}\n" for line in lines)


def say(server, name, text=TEXT, frames=FRAMES, **fields):
    config = SynthesisConfig(model=name, sampling=Sampling(max_steps=frames), **fields)
    return server.client.synthesize(text, config)


def pcm(audio):
    return np.clip(np.rint(audio * 32768), -32768, 32767).astype("<i2")


def recording(seconds):
    """A WAV file, and its samples."""
    samples = pcm(np.random.default_rng(0).normal(0, 0.1, int(seconds * 24_000)))
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 24_000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue(), (samples / 32768).astype(np.float32)


@pytest.fixture(scope="module")
def speakers(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("speakers"), size="1b7", ends=False)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("base"), kind="base", ends=False)


@pytest.fixture(scope="module")
def served(speakers, base, tmp_path_factory):
    limits = "options = { max_text_bytes = 100, max_audio_seconds = 2 }"
    config = model("speakers", speakers) + model("clone", base, limits)
    config += '[voices.dana]\naudio = "dana.wav"\ntext = "Good morning."\n'
    folder = tmp_path_factory.mktemp("served")
    (folder / "dana.wav").write_bytes(recording(1)[0])
    with serve(config, folder) as server:
        yield server


def test_pcm_has_the_digest_of_the_package_run_alone(served, speakers):
    common = {"text": TEXT, "max_new_tokens": FRAMES + 1}
    alone = run_package(
        speakers,
        [
            {**common, "speaker": "ryan", "language": "english", "seed": 7},
            {**common, "speaker": "eric", "instruct": "Speak slowly.", "seed": 2**32 - 1},
        ],
    )
    replies = [
        say(served, "speakers", voice="ryan", language="en", seed=7),
        say(served, "speakers", voice="eric", instruction="Speak slowly.", seed=2**32 - 1),
    ]
    for number, reply in enumerate(replies):
        digest = hashlib.sha256(pcm(alone[f"audio_{number}"])).hexdigest()
        assert hashlib.sha256(reply.audio).hexdigest() == reply.profile.pcm_sha256 == digest
        assert reply.format.sample_rate_hz == 24_000
    assert say(served, "speakers", voice="ryan", language="en", seed=8).audio != replies[0].audio


def test_a_clone_is_the_packages_with_and_without_a_transcript(served, base):
    wav, samples = recording(1)
    common = {"text": TEXT, "max_new_tokens": FRAMES + 1, "seed": 3, "ref_audio": samples}
    cases = [{**common, "ref_text": "Good morning."}, {**common, "x_vector_only_mode": True}]
    alone = run_package(base, cases)
    assert alone["faulty_tensors"].tolist() == []
    for number, transcript in enumerate(["Good morning.", ""]):
        reply = say(served, "clone", seed=3, reference=Reference(audio=wav, text=transcript))
        assert reply.audio == pcm(alone[f"audio_{number}"]).tobytes()
    named = say(served, "clone", seed=3, voice="dana")
    assert named.audio == pcm(alone["audio_0"]).tobytes()
    assert named.profile.counters["reference_cache_hits"] == 1


def test_the_plan_names_the_environment_and_the_verified_weights(served):
    plan = served.worker("speakers").plan
    assert plan.interpreter == str(official_python())
    assert plan.libraries["torch"].startswith("2.13.0")
    assert {"model.safetensors", "speech_tokenizer/model.safetensors"} <= set(plan.digests)


def test_speech_is_cut_at_max_audio_seconds(served):
    reply = say(served, "clone", frames=None, reference=Reference(audio=recording(1)[0]))
    assert reply.profile.audio_seconds == pytest.approx(2)
    assert reply.profile.finish_reason == FinishReason.FINISH_REASON_LENGTH


@pytest.mark.parametrize(
    ("text", "seconds", "cause"),
    [
        ("好" * 40, 1, "max_text_bytes"),
        (TEXT, 3, "max_audio_seconds"),
        (TEXT, 0.01, "reference.audio lasts"),
    ],
)
def test_input_past_a_limit_is_refused(served, text, seconds, cause):
    with pytest.raises(AntiphonError, match=cause) as refusal:
        say(served, "clone", text, reference=Reference(audio=recording(seconds)[0]))
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_cancelling_replaces_the_worker_and_the_next_says_the_same(served):
    before, first = say(served, "speakers", seed=1), served.worker("speakers")
    with served.client.stream_synthesize(ENDLESS, SynthesisConfig(model="speakers")) as stream:
        eventually(lambda: served.worker("speakers").steps > first.steps)
        stream.cancel()
    eventually(lambda: served.worker("speakers").pid not in (0, first.pid), timeout_s=180)
    eventually(lambda: served.client.list_models()[0].ready, timeout_s=180)
    assert say(served, "speakers", seed=1).audio == before.audio


def test_a_request_ends_at_request_timeout_s(speakers, tmp_path):
    with serve(model("slow", speakers, "request_timeout_s = 1"), tmp_path) as server:
        with pytest.raises(AntiphonError, match="request_timeout_s") as failure:
            say(server, "slow", ENDLESS, frames=None)
        assert failure.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


def test_changed_weights_another_interpreter_or_another_torch_never_run(speakers, tmp_path):
    files = {"talker": "model.safetensors", "codec": "speech_tokenizer/model.safetensors"}
    config = "".join(model(name, shutil.copytree(speakers, tmp_path / name)) for name in files)
    config += model("python", speakers, f'python = "{official_python()}"')
    config += model("torch", speakers, 'versions = { torch = "2.12.0" }')
    config += model("sound", speakers, "capacity = 1", engine="qwen3-tts")
    (tmp_path / "antiphon.toml").write_text(config)
    assert antiphon("lock", "--config", tmp_path / "antiphon.toml").returncode == 0

    for name, file in files.items():
        with (tmp_path / name / file).open("r+b") as weights:
            weights.seek(-4, 2)
            weights.write(b"\1\2\3\4")
    lock = json.loads((tmp_path / "antiphon.lock").read_text())
    lock["models"]["python"]["python_sha256"] = "0" * 64
    (tmp_path / "antiphon.lock").write_text(json.dumps(lock))

    with serve(config, tmp_path, lock=False, ready=False) as server:
        with pytest.raises(LocalServerError):
            server.wait_ready()
        errors = {w.model: w.last_error for w in server.client.get_status().workers}
    for name, file in {**files, "python": "bin/python"}.items():
        assert file in errors[name] and "SHA-256" in errors[name]
    assert "torch must be 2.12.0" in errors["torch"]
    assert errors["sound"] == ""


def test_compare_finds_our_fp32_engine_the_same_as_the_official_one(speakers, tmp_path):
    fp32 = 'options = { precision = "fp32" }'
    ours = model("ours", speakers, fp32, "capacity = 1", engine="qwen3-tts")
    (path := tmp_path / "antiphon.toml").write_text(model("official", speakers) + ours)
    assert antiphon("lock", "--config", path).returncode == 0
    texts = ("--text", TEXT, "--text", "\nGood morning<|im_end|>. 今天天气很好。")
    done = antiphon("compare", "--config", path, "official", "ours", "--max-steps", 10, *texts)
    assert done.stdout.count("the same for all") == 2, done.stdout + done.stderr
