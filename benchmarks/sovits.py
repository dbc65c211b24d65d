"""GPT-SoVITS through gRPC, beside gsv-tts-lite's own loop, at the released decoder's size.

python -m benchmarks.sovits [--requests N] [--steps N]

The weights are random and never give the end token, so every request takes the same steps.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from antiphon_client import Reference, SynthesisConfig
from antiphon_server.supervision import environments
from antiphon_server.supervision.manifests import find_engine
from benchmarks.report import Row, report
from tests.heavy.sovits import inputs
from tests.support.harness import serve

TEXT = "駅の近くに新しい本屋ができたそうです。"
SPEAKER = replace(inputs.LOW, seconds=4, text="おはようございます、今日もよろしくお願いします。")
ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Rates:
    """Tokens a second."""

    decoding: float
    overall: float


def in_environment(module, *arguments):
    python = environments.create(find_engine("gpt-sovits"))
    env = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'protos'}:{ROOT / 'workers'}"}
    env["TQDM_DISABLE"] = "1"
    command = [python, "-m", module, *map(str, arguments)]
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout


def config(seed, steps):
    reference = Reference(audio=inputs.wav(SPEAKER), text=SPEAKER.text)
    return SynthesisConfig(reference=reference, seed=seed, sampling={"max_steps": steps})


@contextmanager
def client_for(folder, sovits, capacity):
    configuration = f"""
        [models.sovits]
        engine = "gpt-sovits"
        source = "{folder}"
        capacity = {capacity}
        threads = {len(os.sched_getaffinity(0))}
        options = {{ gpt = "{inputs.GPT}", sovits = "{sovits}" }}
    """
    with serve(configuration, folder) as server:
        server.client.synthesize(TEXT, config(0, steps=1))  # analyses the reference
        yield server.client


def together(client, requests, steps):
    """The rates of requests that are sent at once, and the first one's profile."""
    configs = [config(seed, steps) for seed in range(requests)]
    started_at = time.perf_counter()
    with ThreadPoolExecutor(requests) as pool:
        replies = list(pool.map(lambda one: client.synthesize(TEXT, one), configs))
    whole_s = time.perf_counter() - started_at
    profiles = [reply.profile for reply in replies]
    tokens = sum(profile.counters["semantic_tokens"] for profile in profiles)
    decode_ms = sum(t.total_ms for p in profiles for t in p.timers if t.name == "decode_share")
    return Rates(tokens / decode_ms * 1000, tokens / whole_s), profiles[0]


def compared(measure, ours, peer, target=None):
    verdict = (f"{target} times", ours >= target * peer) if target else ()
    return Row(measure, f"{ours:.1f} ({ours / peer:.1f} times)", f"{peer:.1f}", *verdict)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=8)
    parser.add_argument("--steps", type=int, default=100, help="25 make a second of speech")
    arguments = parser.parse_args()
    requests, steps = arguments.requests, arguments.steps

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_environment("tests.heavy.sovits.random_models", folder, "--full")
        # The peer's figure has no SoVITS in it at all, and ours has a tiny one.
        with client_for(folder, inputs.sovits_path("v2"), requests) as client:
            alone, profile = together(client, 1, steps)
            batched, _ = together(client, requests, steps)
        positions = profile.counters["prompt_positions"]
        peer_arguments = (folder / inputs.GPT, requests, positions, steps)
        peer = Rates(**json.loads(in_environment("benchmarks.sovits_peer", *peer_arguments)))
        with client_for(folder, inputs.FULL_SOVITS, 1) as client:
            _, whole = together(client, 1, steps)

    many = f"{requests} requests (the peer's one after another)"
    rows = [
        compared(f"Decode tokens a second, {many}", batched.decoding, peer.decoding, target=2),
        compared(
            f"Tokens a second with prefill and all else, {many}", batched.overall, peer.overall
        ),
        compared("Decode tokens a second, one request", alone.decoding, peer.decoding),
        Row("Real-time factor, one request, v2 SoVITS", f"{whole.real_time_factor:.2f}"),
        Row("First audio, the same", f"{whole.first_output_ms / 1000:.1f} s"),
    ]
    title = f"GPT-SoVITS, random weights, {steps} tokens after {positions} positions of prefill"
    report(title, rows, peer="gsv-tts-lite")


if __name__ == "__main__":
    main()
