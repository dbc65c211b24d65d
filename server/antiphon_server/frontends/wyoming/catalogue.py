"""The node's models and voices, as `describe` lists them and as requests name them."""

from dataclasses import dataclass
from importlib import metadata

from wyoming.info import AsrModel, AsrProgram, Attribution, Info, TtsProgram, TtsVoice

from antiphon.v1.operations_pb2 import TASK_RECOGNITION, TASK_SYNTHESIS
from antiphon_server.calls.api import Api
from antiphon_server.errors import CallError, Reason
from antiphon_server.scheduling.pool import Pool

_PROGRAM = "antiphon"
_VERSION = metadata.version("antiphon")


@dataclass(frozen=True)
class Voice:
    pool: Pool
    name: str
    """As its model spells it. A model with one nameless voice leaves it empty."""
    languages: list[str]

    @property
    def full_name(self) -> str:
        return f"{self.pool.name}.{self.name}" if self.name else self.pool.name


def describe(api: Api) -> Info:
    """Home Assistant uses only the first program of each kind, so one holds every model."""
    if not api.node.started:  # it keeps the first answer that it gets, and retries a failure
        raise CallError(Reason.MODEL_NOT_READY, "the models are still loading; ask again shortly")
    info, maker = Info(), Attribution("Antiphon", url="")
    models = [
        AsrModel(pool.name, _maker(pool), True, None, None, list(pool.description.model.languages))
        for pool in api.node.pools_for(TASK_RECOGNITION)
        if pool.description
    ]
    voices = [
        TtsVoice(name, _maker(voice.pool), True, None, None, voice.languages)
        for name, voice in _by_short_name(api).items()
    ]
    about = (_PROGRAM, maker, True, "Antiphon speech server", _VERSION)
    if models:
        info.asr.append(AsrProgram(*about, models, supports_transcript_streaming=True))
    if voices:
        info.tts.append(TtsProgram(*about, voices, supports_synthesize_streaming=True))
    return info


def model_and_voice(api: Api, name: str) -> tuple[str, str]:
    """Read `MODEL` or `MODEL.VOICE`. Any other name is a voice, which the call layer finds."""
    voices, wanted = _voices(api), name.strip().casefold()
    if not any(voice.name.casefold() == wanted for voice in voices):
        for voice in voices:
            if wanted == voice.pool.name.casefold():
                return voice.pool.name, ""
            if wanted == voice.full_name.casefold():
                return voice.pool.name, voice.name
    return "", name


def _by_short_name(api: Api) -> dict[str, Voice]:
    """A voice goes by its own name, unless an earlier model has one of that name."""
    named: dict[str, Voice] = {}
    taken = {""}
    for voice in _voices(api):
        named[voice.full_name if voice.name.casefold() in taken else voice.name] = voice
        taken.add(voice.name.casefold())
    return named


def _voices(api: Api) -> list[Voice]:
    voices = []
    for pool in api.node.pools_for(TASK_SYNTHESIS):
        if engine := pool.description:
            unnamed = [] if engine.model.voices or engine.needs_reference else [""]
            for name in unnamed + api.node.voices.offered_by(engine):
                spoken = engine.voice_languages.get(name)
                voices.append(Voice(pool, name, [spoken] if spoken else [*engine.model.languages]))
    return voices


def _maker(pool: Pool) -> Attribution:
    return Attribution(pool.recipe.engine.name, url="")
