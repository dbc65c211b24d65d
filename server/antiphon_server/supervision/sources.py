"""Where a model's files come from: a folder, or the Hugging Face hub through its cache."""

import fnmatch
import glob
import logging
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import LocalEntryNotFoundError, RevisionNotFoundError

from antiphon_server.errors import StartError
from antiphon_server.supervision.recipes import Recipe

log = logging.getLogger(__name__)


def select(recipe: Recipe, names: Collection[str]) -> list[str]:
    """Pick out the files that the engine loads, or raise `LookupError` with a missing pattern."""
    manifest = recipe.engine.manifest
    chosen = set()
    for template in manifest.files + manifest.optional_files:
        for pattern in _expand(template, recipe.options):
            matches = (_match(alternative, names) for alternative in pattern.split("|"))
            found = next(filter(None, matches), [])
            if not found and template in manifest.files:
                raise LookupError(pattern)
            chosen.update(found)
    return sorted(chosen)


def listing(recipe: Recipe, revision: str | None) -> tuple[str | None, list[str]]:
    """The source's exact revision, if it has revisions, and the names of all its files."""
    if folder := recipe.local_folder:
        if not folder.is_dir():
            raise StartError(f"source: there is no folder {folder}")
        # Unlike Path.rglob, this follows links to folders and leaves out hidden ones.
        names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
        return None, [name for name in names if (folder / name).is_file()]
    if not recipe.source:
        return None, []
    try:
        info = huggingface_hub.model_info(recipe.source, revision=revision)
    except Exception as error:
        raise _unreachable(recipe.source, error) from error
    return info.sha, [sibling.rfilename for sibling in info.siblings or []]


def fetch(recipe: Recipe, revision: str | None, name: str) -> Path:
    """The path of one file. The network is used only if the file isn't here yet."""
    if folder := recipe.local_folder:
        return folder / name
    cached = huggingface_hub.try_to_load_from_cache(recipe.source, name, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        try:
            log.info("downloading %s from %s", name, recipe.source)
            return Path(huggingface_hub.hf_hub_download(recipe.source, name, revision=revision))
        except (RevisionNotFoundError, LocalEntryNotFoundError):
            # Mirrors number revisions in their own way, so fall back on the main branch, whose
            # cached copy also serves offline. The digest still pins the content.
            return Path(huggingface_hub.hf_hub_download(recipe.source, name))
    except Exception as error:
        raise _unreachable(f"{name} from {recipe.source}", error) from error


def _unreachable(what: str, error: Exception) -> StartError:
    cause = str(error).strip().partition("\n")[0]
    return StartError(
        f"can't fetch {what}: {cause} Check the name and the network, or copy the model to a "
        "folder and set `source` to it."
    )


def _expand(template: str, options: Mapping[str, Any]) -> Iterator[str]:
    """Fill each `{option}` in, once for each value of a list."""
    if not (field := re.search(r"\{(\w+)\}", template)):
        yield template
        return
    value = options[field[1]]
    for item in value if isinstance(value, list) else [value]:
        yield from _expand(template.replace(field[0], glob.escape(str(item))), options)


def _match(pattern: str, names: Collection[str]) -> list[str]:
    """Match a glob whose `*` stays within a folder, and whose `**/` is any number of folders."""

    def matches(globs: list[str], parts: list[str]) -> bool:
        if not globs or not parts:
            return not globs and not parts
        if globs[0] == "**":
            return matches(globs[1:], parts) or matches(globs, parts[1:])
        return fnmatch.fnmatchcase(parts[0], globs[0]) and matches(globs[1:], parts[1:])

    return [name for name in names if matches(pattern.split("/"), name.split("/"))]
