"""Parakeet through gRPC, beside transformers in float32 and Whisper base.

python -m benchmarks.parakeet [MANIFEST] [--only errors|speed|live] [--every N] [--keep FILE]

`speed` and `live` need a quiet machine. With --keep, a transcript that was made once is not made
again, so delete the file after a change to an engine.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.parakeet import errors, live, speed
from benchmarks.parakeet.sides import Transcripts
from benchmarks.recordings import DEFAULT_MANIFEST, read_manifest
from benchmarks.report import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, nargs="?", default=DEFAULT_MANIFEST)
    parser.add_argument("--only", choices=["errors", "speed", "live"])
    parser.add_argument("--every", type=int, default=1, help="use every Nth read clip")
    parser.add_argument("--keep", type=Path, help="save untimed transcripts here, and reuse them")
    arguments = parser.parse_args()
    manifest = arguments.manifest
    if not (clips := read_manifest(manifest, "read")[:: arguments.every]):
        raise SystemExit(f"{manifest} lists no English clips of the kind `read`")
    with tempfile.TemporaryDirectory() as folder:
        kept = Transcripts(arguments.keep or Path(folder) / "transcripts.jsonl")
        parts = {
            "errors": lambda: errors.rows(manifest, clips, kept),
            "speed": lambda: speed.rows(clips, read_manifest(manifest, "long")),
            "live": lambda: live.rows(clips, kept),
        }
        for name in [arguments.only] if arguments.only else parts:
            report(f"Parakeet's {name}, {len(clips)} clips", list(parts[name]()), "transformers")


if __name__ == "__main__":
    main()
