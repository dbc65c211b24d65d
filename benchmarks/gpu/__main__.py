"""Start each CUDA engine in turn, check its words, sweep its concurrency, and write one report."""

import argparse
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from antiphon_client import AntiphonError, Client
from antiphon_client.local import LocalServerError
from antiphon_server import config
from antiphon_server.errors import StartError
from antiphon_server.supervision.recipes import recipes
from benchmarks.gpu import hosting, report, trial
from benchmarks.recordings import read_manifest


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-gpu ARGS=", description=__doc__)
    add = parser.add_argument
    add("--config", type=Path, default=Path(__file__).with_name("antiphon.toml"), help="the models")
    add("--server", help="try the models of this server, which has no tokens or TLS")
    add("--model", action="append", help="only this one; may be repeated")
    add("--manifest", type=Path, help="recordings to recognise; by default Piper speaks the texts")
    add("--text", action="append", help="an English sentence to speak; may be repeated")
    add("--concurrency", type=levels, default="1,5,10,20", help="how many streams at once")
    add("--repeats", type=int, default=3, help="rounds at each concurrency")
    add("--output", type=Path, default=Path(".cache/bench-gpu"), help="a folder for the report")
    return parser.parse_args()


def levels(spelling: str) -> list[int]:
    return [int(part) for part in spelling.split(",")]


def main() -> None:
    arguments = parse()
    recordings = read_manifest(arguments.manifest, "read") if arguments.manifest else None
    if recordings == []:
        sys.exit(f"{arguments.manifest} lists no recording of read English")
    texts = arguments.text or trial.TEXTS
    plan = trial.Plan(texts, recordings, arguments.concurrency, arguments.repeats)
    try:
        hosts = choose(arguments)
    except (StartError, AntiphonError) as error:
        sys.exit(str(error))

    results, path = [], arguments.output / "report.md"
    for name, host in hosts.items():
        print(f"Trying {name}", file=sys.stderr)
        results.append(result := trial.Result(name, arguments.output / name))
        result.folder.mkdir(parents=True, exist_ok=True)
        try:
            with host(result) as address:
                trial.run(address, plan, result)
        except (trial.TrialError, StartError, LocalServerError, AntiphonError) as error:
            result.faults.append(str(error))
        path.write_text(report.render(results, plan))  # An interrupted run keeps what it has.
    print(f"{path.read_text()}\nThis is in {path}.")
    sys.exit(any(result.faults for result in results))


def choose(arguments: argparse.Namespace) -> dict:
    """For each model, a context manager that takes its result and gives its server's address."""
    if arguments.server:
        with Client(arguments.server) as client:
            names = [model.name for model in client.list_models()]
        hosts = dict.fromkeys(names, lambda _: nullcontext(arguments.server))
    else:
        hosts = {
            recipe.name: partial(hosting.serving, recipe, max(arguments.concurrency))
            for recipe in recipes(config.load(arguments.config), arguments.config)
        }
    if unknown := set(arguments.model or ()) - hosts.keys():
        raise StartError(f"there is no model {unknown.pop()}; choose from {', '.join(hosts)}")
    return {name: hosts[name] for name in arguments.model or hosts}


if __name__ == "__main__":
    main()
