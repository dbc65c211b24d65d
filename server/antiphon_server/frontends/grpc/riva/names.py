"""From the names that Riva's clients send to this node's models and voices."""

from fnmatch import fnmatchcase

from antiphon.v1.operations_pb2 import TASK_RECOGNITION, TASK_SYNTHESIS, Model, Task
from antiphon_server.node import Node

# The families that Pipecat's and LiveKit's defaults belong to. Empty means the server's default.
_MODEL_ALIASES = {"parakeet*": "", "nemotron*": ""}
_VOICE_ALIASES = {"magpie*": "", "english-us*": ""}


def recognition_model(node: Node, given: str) -> str:
    if not given or given in _model_names(node, TASK_RECOGNITION):
        return given
    return _aliased(given, node.config.riva.model_aliases, _MODEL_ALIASES)


def synthesis_voice(node: Node, given: str) -> tuple[str, str]:
    """The model and the voice. A request names no model, so a voice may be `MODEL.VOICE`."""
    if own := _own_voice(node, given):
        return own
    name = _aliased(given, node.config.riva.voice_aliases, _VOICE_ALIASES)
    return _own_voice(node, name) or ("", name)  # which validation refuses, with a suggestion


def described(node: Node, task: Task.ValueType, name: str) -> dict[str, Model]:
    """The named model, or with no name all that have started, as their engines describe them."""
    default_or_named = node.pool(name, task)
    pools = [default_or_named] if name else node.pools.values()
    models = {}
    for pool in pools:
        if pool.task == task and (engine := pool.description):
            models[pool.name] = model = Model()
            model.CopyFrom(engine.model)
            model.voices[:] = node.voices.offered_by(engine)
    # An empty list would tell a client that this is a working server with nothing to offer.
    return models or {default_or_named.name: default_or_named.serving().model}


def _own_voice(node: Node, name: str) -> tuple[str, str] | None:
    # Longest first, because a model's name may hold dots.
    for model in sorted(_model_names(node, TASK_SYNTHESIS), key=len, reverse=True):
        if name == model or name.startswith(f"{model}."):
            return model, name[len(model) + 1 :]
    engines = filter(None, (pool.description for pool in node.pools_for(TASK_SYNTHESIS)))
    voices = [voice.casefold() for engine in engines for voice in node.voices.offered_by(engine)]
    return ("", name) if not name or name.casefold() in voices else None


def _model_names(node: Node, task: Task.ValueType) -> list[str]:
    return [pool.name for pool in node.pools_for(task)]


def _aliased(name: str, configured: dict[str, str], built_in: dict[str, str]) -> str:
    for pattern, target in (*configured.items(), *built_in.items()):
        if fnmatchcase(name.casefold(), pattern.casefold()):
            return target
    return name
