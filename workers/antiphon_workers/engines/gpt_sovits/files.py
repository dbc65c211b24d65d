"""Finding a file among the verified ones, wherever the user's folder keeps it."""

from pathlib import Path

from antiphon_workers.runtime.engine import EngineContext, SetupError


def find(context: EngineContext, pattern: str) -> Path | None:
    """The first file, in any subfolder, that matches."""
    return min(context.folder.rglob(pattern), default=None)


def named_by(context: EngineContext, option: str) -> Path:
    """The one file that an option's path or glob names."""
    paths = sorted(context.folder.glob(context.options[option]))
    if len(paths) != 1:
        names = ", ".join(str(path.relative_to(context.folder)) for path in paths)
        raise SetupError(f"options.{option} must name one file, but it matches: {names}")
    return paths[0]
