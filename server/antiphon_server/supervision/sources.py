"""Where a model's files come from: a folder, or the Hugging Face hub through its cache."""

import difflib
import fnmatch
import glob
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from antiphon_server.errors import StartError
from antiphon_server.supervision.hub import Repository
from antiphon_server.supervision.manifests import Digests
from antiphon_server.supervision.recipes import Recipe
from antiphon_server.supervision.verification import PinnedFile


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


def explain_missing(pattern: str, where: str, names: Collection[str]) -> str:
    """Say that `select` found nothing for a pattern, with the name that was probably meant."""
    wanted = [PurePosixPath(alternative).name for alternative in pattern.split("|")]
    known = [PurePosixPath(name).name for name in names]
    nearest = difflib.get_close_matches(wanted[0], known, n=1, cutoff=0.85)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
    return f"there is no {' or '.join(wanted)} in {where}{hint}"


def require_folder(recipe: Recipe) -> None:
    """Refuse a source that is neither a folder nor in the form of a hub id."""
    if (folder := recipe.local_folder) and not folder.is_dir():
        meant = (
            name for name in recipe.engine.manifest.pinned if recipe.source.lower() in name.lower()
        )
        hint = f"; did you mean {name!r}?" if (name := next(meant, None)) else ""
        raise StartError(
            f"source: there is no folder {folder}, and a Hugging Face id has the form "
            f"OWNER/NAME{hint}"
        )


def listing(recipe: Recipe, revision: str | None) -> tuple[str | None, list[str]]:
    """The source's exact revision, if it has revisions, and the names of all its files."""
    if folder := recipe.local_folder:
        require_folder(recipe)
        # Unlike Path.rglob, this follows links to folders and leaves out hidden ones.
        names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
        return None, [name for name in names if (folder / name).is_file()]
    if not recipe.source:
        return None, []
    return Repository(recipe.source, revision).listing()


def find(recipe: Recipe, revision: str | None, name: str) -> Path | None:
    """The path of one file, unless it would have to be downloaded."""
    if recipe.local_folder:
        return fetch(recipe, revision, name)
    return Repository(recipe.source, revision).find(name)


def fetch(recipe: Recipe, revision: str | None, name: str) -> Path:
    """The path of one file. The network is used only if the file isn't here yet."""
    if folder := recipe.local_folder:
        require_folder(recipe)
        return folder / name
    return Repository(recipe.source, revision).fetch(name)


def fetch_pinned(recipe: Recipe, digests: Digests) -> dict[str, PinnedFile]:
    return {
        name: PinnedFile(fetch(recipe, digests.revision, name), digest)
        for name, digest in digests.files.items()
    }


def _expand(template: str, options: Mapping[str, Any]) -> Iterator[str]:
    """Fill each `{option}` in, once for each value of a list.

    A value is a name within a pattern, and a pattern itself where it is the whole template.
    """
    if not (field := re.search(r"\{(\w+)\}", template)):
        yield template
        return
    value = options[field[1]]
    for item in value if isinstance(value, list) else [value]:
        if field[0] == template:
            yield str(item)
        else:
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
