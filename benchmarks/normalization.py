"""How often Piper's default voice reads written forms as a list of pairs says that it should.

python -m benchmarks.normalization PAIRS.jsonl [--misses]

Each line has `category`, `written` and `spoken`. Case, punctuation, spaces and "and" are ignored.
"""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from antiphon_client import SegmentEnd
from benchmarks.report import Row, report
from tests.support.harness import serve


def letters(text: str) -> str:
    return "".join(word for word in re.findall(r"[^\W_]+", text.lower()) if word != "and")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each reading that differs")
    arguments = parser.parse_args()
    matches = defaultdict(list)
    table = '[models.piper]\nengine = "piper"\ncapacity = 1'
    with tempfile.TemporaryDirectory() as folder, serve(table, Path(folder)) as server:
        for pair in map(json.loads, arguments.pairs.read_text().splitlines()):
            events = server.client.stream_synthesize(pair["written"])
            read = " ".join(e.normalized_text for e in events if isinstance(e, SegmentEnd))
            matches[pair["category"]].append(same := letters(read) == letters(pair["spoken"]))
            if arguments.misses and not same:
                print(f"{pair['written']} | {read} | {pair['spoken']}")
    matches["all"] = [same for results in matches.values() for same in results]
    rows = [Row(name, f"{sum(results)} of {len(results)}") for name, results in matches.items()]
    report("Readings that match the list", rows)


if __name__ == "__main__":
    main()
