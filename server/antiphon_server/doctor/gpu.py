"""The checks of a model that runs on a GPU. That the GPU exists is checked with the ledger."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from antiphon_server.doctor import cuda
from antiphon_server.doctor.finding import Finding, Verdict, checked, writable_folder
from antiphon_server.errors import StartError
from antiphon_server.supervision import environments, gpus, launches, lockfile
from antiphon_server.supervision.ledger import gpu_resource, readable
from antiphon_server.supervision.recipes import Recipe

_COMPILE_CACHES = ("VLLM_CACHE_ROOT", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE")
"""As in the workers' `backends/vllm/surroundings.py`."""


def findings(
    models: list[Recipe], lock: lockfile.Lock, reservations: dict[str, dict[str, int]]
) -> Iterator[Finding]:
    for number, card in enumerate(gpus.usable_cards()):
        if users := [recipe for recipe in models if recipe.device == f"cuda:{number}"]:
            yield _free_memory(gpu_resource(number), card, users, reservations)
        for recipe in users:
            yield from _cuda(recipe, lock, card)
    if any(map(_compiles, models)):
        caches = {name: Path(os.environ[name]) for name in _COMPILE_CACHES if os.environ.get(name)}
        if len(caches) < len(_COMPILE_CACHES):
            caches["ANTIPHON_CACHE"] = environments.derived_folder() / "vllm"
        for variable, path in caches.items():
            yield writable_folder(
                "compiled kernels", path.expanduser().absolute(), variable, Verdict.FAIL
            )


def _free_memory(
    resource: str, card: gpus.Card, users: list[Recipe], reservations: dict[str, dict[str, int]]
) -> Finding:
    subject = f"{resource}'s free memory"
    needed = sum(recipe.config.replicas * reservations[recipe.name][resource] for recipe in users)
    if (free := card.free_bytes()) is None:
        detail = f"{card.name} doesn't report it; see for yourself that {readable(needed)} is free"
        return Finding(Verdict.NOTE, subject, detail)
    detail = f"{card.name} has {readable(free)} free, and the models reserve {readable(needed)}"
    if needed <= free:
        return Finding(Verdict.OK, subject, detail)
    remedy = "stop what else uses it, such as a running server, or lower their `gpu_ram`"
    return Finding(Verdict.FAIL, subject, f"{detail}; {remedy}")


def _cuda(recipe: Recipe, lock: lockfile.Lock, card: gpus.Card) -> Iterator[Finding]:
    def judged(check: Callable[[], str | None]) -> tuple[Verdict, str]:
        return (Verdict.OK, found) if (found := check()) else (Verdict.NOTE, "can't be judged")

    try:
        interpreter = launches.find_interpreter(recipe, lock)
        if interpreter:
            interpreter.verify()
    except StartError:
        return  # Its environment's finding has said so.
    try:
        build = cuda.find_build(interpreter.path if interpreter else None, recipe.config.overlay)
    except StartError as error:
        yield Finding(Verdict.FAIL, f"{recipe.name}'s torch", str(error))
        return
    checks: dict[str, Callable[[], str | None]] = {
        "driver": partial(cuda.check_driver, build, card),
        "card": partial(cuda.check_capability, build, card),
    }
    if build.triton:
        checks["compiler"] = partial(cuda.check_compiler, build)
    for subject, check in checks.items():
        yield checked(f"{recipe.name}'s {subject}", partial(judged, check))


def _compiles(recipe: Recipe) -> bool:
    environment = recipe.engine.manifest.environment
    return recipe.device != "cpu" and environment is not None and environment.module == "vllm"
