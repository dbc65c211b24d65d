"""`antiphon fetch`: a folder that holds all that a site with no network needs."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from antiphon_server.config import Config, load, read_text
from antiphon_server.errors import StartError
from antiphon_server.supervision import environments, lockfile, sources
from antiphon_server.supervision.recipes import Recipe, recipes
from antiphon_server.supervision.verification import PinnedFile


def gather(config_path: Path, folder: Path) -> list[str]:
    """Fill the folder, and return what is left for the operator to do."""
    config, lock, target = load(config_path), lockfile.read(config_path), folder / "antiphon.toml"
    if folder.resolve() == config_path.resolve().parent:
        raise StartError("--to is the configuration's own folder, whose files would be overwritten")
    models = recipes(config, config_path)
    document: Any = tomlkit.parse(read_text(config_path))
    tables = document.setdefault("models", {r.name: {"engine": r.engine.name} for r in models})
    locked = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for recipe in models:
            locked[recipe.name] = entry = _copy_model(recipe, lock, folder)
            if entry.files:
                tables[recipe.name]["source"] = entry.source
                tables[recipe.name].pop("revision", None)
        for name, voice in config.voices.items():
            document["voices"][name]["audio"] = copy = f"voices/{name}{voice.audio.suffix}"
            (folder / "voices").mkdir(exist_ok=True)
            shutil.copyfile(voice.audio, folder / copy)
        own = (r.engine for r in models if r.engine.manifest.environment and not r.config.python)
        engines = {engine.name: engine for engine in own}
        for engine in engines.values():
            environments.gather_wheels(engine, folder / "wheels")
        lockfile.save(target, locked)
        target.write_text(tomlkit.dumps(document))
    except OSError as error:
        raise StartError(f"can't fill {folder}: {error}") from None

    steps = [f"Copy {folder} to the site, where Antiphon must be installed. In that folder:"]
    steps += [f"  put {path} where {key} says" for key, path in _left_out(config)]
    offline = 'PIP_NO_INDEX=1 PIP_FIND_LINKS="$PWD/wheels"'
    steps += [f"  {offline} antiphon env create {shlex.quote(name)}" for name in engines]
    return [
        *steps,
        "  antiphon doctor --config antiphon.toml",
        "  antiphon serve --config antiphon.toml",
    ]


def _copy_model(recipe: Recipe, lock: lockfile.Lock, folder: Path) -> lockfile.LockedModel:
    """Copy a model's files, and check the copies against the digests that it already has."""
    source = f"./models/{recipe.name}"
    try:
        digests = lockfile.model_digests(recipe, lock)
        python = lockfile.interpreter_digest(recipe, lock) if recipe.config.python else None
        for name, digest in digests.files.items():
            PinnedFile(original := sources.fetch(recipe, digests.revision, name), digest).verify()
            (copy := folder / source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
            PinnedFile(copy, digest).verify()
    except StartError as error:
        raise StartError(f"models.{recipe.name}: {error}") from None
    source = source if digests.files else recipe.source
    return lockfile.LockedModel(source=source, files=digests.files, python_sha256=python)


def _left_out(config: Config) -> Iterator[tuple[str, Path]]:
    """Secrets and the site's own interpreters, which are not this command's to copy."""
    tables = {"auth": config.auth, "tls": config.tls}
    for name, table in (tables | {f"models.{n}": m for n, m in config.models.items()}).items():
        for key, value in table or ():
            if isinstance(value, Path) and key != "log_file":
                yield f"{name}.{key}", value
