"""Which recordings some files and folders hold, and where their transcripts go."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from antiphon_client.cli.files import EXTENSIONS
from antiphon_client.cli.transcript import Format

RECORDINGS = {*EXTENSIONS} | set(
    """.3g2 .3ga .3gp .3gpp .aac .ac3 .adts .aif .aifc .aiff .amr .asf .au .awb .bwf .caf .eac3 .ec3
    .m2ts .m4a .m4b .m4v .mka .mkv .mov .mp4 .mpga .mts .oga .rf64 .snd .ts .wave .weba .webm .wma
    .wmv""".split()  # noqa: SIM905
)
"""The extensions that are taken from a folder. A file that is named itself may have any."""

_TRANSCRIPTS = {form.suffix for form in Format}


@dataclass(frozen=True)
class Recording:
    path: Path
    size_bytes: int
    outputs: dict[Format, Path]
    """Those that are still to be written."""


@dataclass
class Plan:
    folder: Path | None
    recordings: list[Recording] = field(default_factory=list)
    done: int = 0
    unchecked: int = 0
    """Results that are taken as done by their names and dates, for want of a receipt."""
    others: Counter[str] = field(default_factory=Counter)
    """The extensions of the files that were passed over."""
    failures: dict[Path, str] = field(default_factory=dict)


def plan(paths: Sequence[Path], formats: Sequence[Format], folder: Path | None) -> Plan:
    """Transcripts go beside their recordings, or at the same relative places under `folder`."""
    result = Plan(folder)
    found = {_absolute(file): file for path in paths for file in _files(path, result)}
    root = os.path.commonpath([_absolute(p if p.is_dir() else p.parent) for p in paths])
    stems_in = cache(_stems)
    named = Counter(_key(file) for file in found)

    def keeps_extension(file: Path) -> bool:
        """`a.wav.mp3` must also make way for an `a.wav` that keeps its own."""
        if max(named[_key(file)], stems_in(file.parent)[_key(file)]) > 1:
            return True
        shorter = file.with_suffix("")
        return shorter != file and shorter.is_file() and keeps_extension(shorter)

    for whole, file in found.items():
        try:
            if not stat.S_ISREG((status := file.stat()).st_mode):
                raise OSError(0, "it is a pipe or a device; transcribe it alone, with --output")
            place = folder / whole.parent.relative_to(root) if folder else file.parent
            name = file.name if keeps_extension(whole) else file.stem
            outputs = {form: place / (name + form.suffix) for form in formats}
            if whole in map(_absolute, outputs.values()):
                raise FileExistsError(0, "its transcript would replace it")
        except OSError as error:
            result.failures[file] = error.strerror or str(error)
        else:
            result.recordings.append(Recording(file, status.st_size, outputs))
    return result


def _files(path: Path, result: Plan) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        result.failures[Path(error.filename)] = error.strerror or str(error)

    if not path.is_dir():
        yield path
        return
    visited = set()
    for parent, folders, names in os.walk(path, onerror=fail, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and os.path.realpath(Path(parent, name)) not in visited
        )
        for file in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            if os.path.exists(file) and not os.path.isfile(file):  # noqa: PTH110, PTH113
                result.others["pipe or device"] += 1  # Reading one could wait for ever.
            elif (suffix := file.suffix.lower()) in RECORDINGS:
                yield file
            elif suffix not in _TRANSCRIPTS:
                result.others[suffix or "no extension"] += 1


def _stems(folder: Path) -> Counter[str]:
    """Counted over the whole folder, so that a name doesn't depend on what else was asked for."""
    return Counter(_key(file) for file in folder.iterdir() if file.suffix.lower() in RECORDINGS)


def _key(file: Path) -> str:
    return str(file.with_suffix("")).casefold()  # Some file systems ignore case.


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - links keep their own names
