"""What `antiphon fetch` puts in the folder, and what it leaves to the operator."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from antiphon_server.config import Config, load, read_text
from antiphon_server.errors import StartError
from antiphon_server.offline.staging import filling
from antiphon_server.supervision import environments, lockfile, sources
from antiphon_server.supervision.manifests import PartPin
from antiphon_server.supervision.parts import Files
from antiphon_server.supervision.recipes import Recipe, recipes
from antiphon_server.supervision.verification import PinnedFile, sha256


def gather(config_path: Path, folder: Path) -> list[str]:
    """Fill the folder, and return what is left for the operator to do."""
    config, lock = load(config_path), lockfile.read(config_path)
    if folder.resolve() == config_path.resolve().parent:
        raise StartError("--to is the configuration's own folder, whose files would be overwritten")
    models = recipes(config, config_path)
    document: Any = tomlkit.parse(read_text(config_path))
    tables = document.setdefault("models", {r.name: {"engine": r.engine.name} for r in models})
    own = (r.engine for r in models if r.engine.manifest.environment and not r.config.python)
    engines = {engine.name: engine for engine in own}
    copies: dict[str, PinnedFile] = {}
    locked = {r.name: _relocate(r, lock, tables[r.name], copies) for r in models}
    for name, voice in config.voices.items():
        document["voices"][name]["audio"] = copy = f"voices/{name}{voice.audio.suffix}"
        copies[copy] = PinnedFile(voice.audio, sha256(voice.audio))
    with filling(folder) as staging:
        staging.write("antiphon.toml", tomlkit.dumps(document))
        staging.write("antiphon.lock", lockfile.Lock(models=locked).text)
        for name, file in copies.items():
            staging.copy(name, file)
        for engine in engines.values():
            environments.gather_wheels(engine, folder / "wheels")

    steps = [f"Copy {folder} to the site, where Antiphon must be installed. In that folder:"]
    steps += [f"  put {path} where {key} says" for key, path in _left_out(config)]
    offline = 'PIP_NO_INDEX=1 PIP_FIND_LINKS="$PWD/wheels"'
    steps += [f"  {offline} antiphon env create {shlex.quote(name)}" for name in engines]
    return [
        *steps,
        "  antiphon doctor --config antiphon.toml",
        "  antiphon serve --config antiphon.toml",
    ]


def _relocate(
    recipe: Recipe, lock: lockfile.Lock, table: Any, copies: dict[str, PinnedFile]
) -> lockfile.LockedModel:
    """Fetch a model's files, add them to `copies`, and point its `table` at where they will be."""

    def place(files: Files, folder: str) -> str:
        for name, file in files.items():
            file.verify()
            copies[f"{folder}/{name}"] = file
        return f"./{folder}"

    source, parts = recipe.source, {}
    try:
        digests = lockfile.model_digests(recipe, lock)
        python = lockfile.interpreter_digest(recipe, lock) if recipe.config.python else None
        if files := sources.fetch_pinned(recipe, digests):
            table["source"] = source = place(files, f"models/{recipe.name}")
            table.pop("revision", None)
        for part in lockfile.model_parts(recipe, lock):
            folder = place(part.fetch(), f"parts/{recipe.name}/{part.name}")
            table.setdefault("parts", tomlkit.inline_table())[part.name] = folder
            parts[part.name] = PartPin(source=folder, files=part.pin.files)
    except StartError as error:
        raise StartError(f"models.{recipe.name}: {error}") from None
    return lockfile.LockedModel(
        source=source, files=digests.files, python_sha256=python, parts=parts or None
    )


def _left_out(config: Config) -> Iterator[tuple[str, Path]]:
    """Secrets and the site's own interpreters, which are not this command's to copy."""
    tables = {"auth": config.auth, "tls": config.tls}
    for name, table in (tables | {f"models.{n}": m for n, m in config.models.items()}).items():
        for key, value in table or ():
            if isinstance(value, Path) and key != "log_file":
                yield f"{name}.{key}", value
