"""What programs can depend on, as one fact a line. A later release must still give every line.

To record a release: python -m tests.release.surface > tests/release/COMMIT/surface.txt
"""

import dataclasses
import inspect
import pkgutil
import typing
from contextlib import suppress
from enum import Enum
from importlib import metadata

import typer
from pydantic import BaseModel

import antiphon_client
from antiphon_client.cli.main import app
from antiphon_server.config import Config
from antiphon_server.supervision.manifests import Manifest, find_engine

PYTHON_NAMES = {
    "antiphon_client": " ".join(antiphon_client.__all__),
    "antiphon_client.local": "LocalServer",
    "antiphon_workers.runtime.engine": "EngineContext EngineInfo Samples RequestError SetupError "
    "EngineDeadError",
    "antiphon_workers.runtime.synthesis": "SynthesisEngine SynthesisInfo SegmentRequest Speech "
    "SpokenWord Finish Option Sampling Reference",
    "antiphon_workers.runtime.recognition": "RecognitionEngine RecognitionInfo UtteranceRequest "
    "Policies Query Hypothesis TimedWord Failure SAMPLE_RATE_HZ",
    "antiphon_workers.runtime.trace": "Stage Trace stage timer",
    "antiphon_workers.runtime.cache": "derived",
    **{f"antiphon.v1.{name}_pb2": "DESCRIPTOR" for name in ("common", "profile")},
    **{
        f"antiphon.v1.{name.lower()}{suffix}": names
        for name in ("Synthesis", "Recognition", "Operations")
        for suffix, names in (("_pb2", "DESCRIPTOR"), ("_pb2_grpc", f"{name}ServiceStub"))
    },
}
_PROTOCOLS = {f"__{name}__" for name in ("init", "enter", "aenter", "iter", "aiter")}


def facts():
    for module, names in PYTHON_NAMES.items():
        for name in names.split():
            with suppress(ModuleNotFoundError, AttributeError):  # the guard names what is gone
                yield from _python(f"{module}.{name}", pkgutil.resolve_name(f"{module}:{name}"))
    yield from _command("antiphon", typer.main.get_command(app()))
    yield from _keys("antiphon.toml: ", Config)
    yield from _keys("engine.toml: ", Manifest)
    for entry in metadata.distribution("antiphon").entry_points:
        yield f"entry point {entry.group}: {entry.name}"
        if entry.group == "antiphon.engines":
            for option, default in find_engine(entry.name).manifest.options.items():
                yield f"engine {entry.name}: options.{option} is a {type(default).__name__}"


def _python(path, value):
    yield path
    if not getattr(value, "__module__", "").startswith("antiphon_"):
        return  # A constant, or generated from the protos, which `buf breaking` guards.
    if inspect.isfunction(value):
        yield from _parameters(path, value)
    elif isinstance(value, type) and issubclass(value, Enum):
        yield from (f"{path}.{member.name}" for member in value)
    elif isinstance(value, type):
        if inspect.isabstract(value):
            yield f"{path} needs {sorted(value.__abstractmethods__)}"
        if dataclasses.is_dataclass(value):
            yield from (f"{path}.{field.name}" for field in dataclasses.fields(value))
        for name, member in inspect.getmembers(value, inspect.isfunction):
            if name in _PROTOCOLS or not name.startswith("_"):
                yield from _python(f"{path}.{name}", member)


def _parameters(path, function):
    parameters = inspect.signature(function).parameters.values()
    yield f"{path} needs {[p.name for p in parameters if p.default is p.empty]}"
    for position, parameter in enumerate(parameters):
        yield f"{path} takes {parameter.name}"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path} takes {parameter.name} at position {position}"


def _command(path, command):
    yield path
    for option in (p for p in command.params if p.param_type_name == "option"):
        for flag in option.opts + option.secondary_opts:
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
        if isinstance(option.default, Enum):
            yield from (f"{path} {option.opts[0]} {each.value}" for each in type(option.default))
        if option.envvar:
            yield f"{path} reads {option.envvar}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", subcommand)


def _keys(prefix, table):
    for name, field in table.model_fields.items():
        yield (key := prefix + (field.alias or name))
        for inner in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from _keys(f"{key}.", inner)


if __name__ == "__main__":
    print(*sorted(set(facts())), sep="\n")
