"""Derived files, such as quantised weights and split graphs, kept between starts."""

import fcntl
import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from antiphon_workers.runtime.engine import EngineContext

log = logging.getLogger(__name__)

_MANIFEST = "SHA256SUMS.json"


def derived(
    context: EngineContext, recipe: str, sources: Iterable[str], build: Callable[[Path], None]
) -> Path:
    """Return a folder that `build` filled from the model files named in `sources`.

    The folder is keyed by `recipe` and the sources' digests, so change `recipe` whenever `build`
    would write something else. It appears whole or not at all, is checked against its own digests
    on every call, and is rebuilt if it fails that check.
    """
    key = hashlib.sha256(" ".join(context.digests[name] for name in sorted(sources)).encode())
    folder = context.cache_folder / f"{recipe}-{key.hexdigest()[:32]}"
    context.cache_folder.mkdir(parents=True, exist_ok=True)
    # Replicas start together; one builds while the others wait.
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _intact(folder):
            return folder
        log.info("%s %s", "rebuilding the damaged cache" if folder.exists() else "building", folder)
        partial = Path(f"{folder}.partial")
        for stale in (folder, partial):
            shutil.rmtree(stale, ignore_errors=True)
        partial.mkdir()
        build(partial)
        (partial / _MANIFEST).write_text(json.dumps(_digests(partial), indent=1))
        partial.rename(folder)
    return folder


def _intact(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _MANIFEST).read_bytes()) == _digests(folder))
    except (OSError, ValueError):
        return False


def _digests(folder: Path) -> dict[str, str]:
    digests = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path != folder / _MANIFEST:
            with path.open("rb") as file:
                name = str(path.relative_to(folder))
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
