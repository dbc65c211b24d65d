"""One model on a server of its own, brought up by the steps that its manual gives."""

from collections.abc import Iterator
from contextlib import contextmanager

import tomlkit

from antiphon_client.local import LocalServer
from antiphon_server.supervision import environments, gpus
from antiphon_server.supervision.manifests import find_engine
from antiphon_server.supervision.recipes import Recipe
from benchmarks.gpu.trial import Result, TrialError, antiphon

SHARED_ENVIRONMENT = "whisper-vllm"
"""It has all that the other vLLM engines need, and each copy of vLLM takes gigabytes."""


@contextmanager
def serving(recipe: Recipe, streams: int, result: Result) -> Iterator[str]:
    if recipe.device != "cpu" and not gpus.usable_cards():  # Said before any long download.
        raise TrialError(f"no GPU was found. {gpus.explain_missing()}")
    # With the capacity that warm-up measures, the sweep's upper levels might only be refused.
    table = {"capacity": streams} | recipe.config.model_dump(mode="json", exclude_defaults=True)
    if recipe.local_folder:
        table["source"] = str(recipe.local_folder)
    environment = recipe.engine.manifest.environment
    if environment and environment.module == "vllm" and "python" not in table:
        table["python"] = str(environments.create(find_engine(SHARED_ENVIRONMENT)))
    path = result.folder / "antiphon.toml"
    path.write_text(tomlkit.dumps({"models": {recipe.name: table}}))

    if (locked := antiphon("lock", "--config", path)).returncode:
        raise TrialError(locked.stderr.strip().rpartition("\n")[2])
    doctor = antiphon("doctor", "--config", path)
    result.doctor = doctor.stdout
    if doctor.returncode:
        raise TrialError("`antiphon doctor` found a fault")
    with (result.folder / "server.log").open("w") as log, LocalServer(path, stderr=log) as server:
        server.wait_ready()
        yield server.address
