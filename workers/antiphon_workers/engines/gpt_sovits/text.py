"""The text front end: normalised text, phonemes, and a feature vector for each phoneme."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from antiphon_workers.engines.gpt_sovits import checkpoints, files, package, scripts
from antiphon_workers.runtime.engine import EngineContext, SetupError

log = logging.getLogger(__name__)

_FEATURE_WIDTH = 1024
_DICTIONARIES = ("cmudict.rep", "cmudict-fast.rep", "engdict-hot.rep")
_TAGGER = "taggers/averaged_perceptron_tagger_eng"
_ROBERTA = "chinese-roberta-wwm-ext-large"
_NEEDS = {
    "zh": (
        "opencpop-strict.txt",
        f"{_ROBERTA}/config.json",
        f"{_ROBERTA}/tokenizer.json",
        f"{_ROBERTA}/*model.*",
    ),
    "ja": (),
    "en": (*_DICTIONARIES, f"{_TAGGER}/*.json"),
}


@dataclass(frozen=True)
class _Part:
    language: str
    ids: list[int]
    alignment: dict[str, list[Any]]
    """The package's `word2ph`: words, and how many phonemes each has."""


@dataclass(frozen=True)
class Reading:
    normalized_text: str
    parts: tuple[_Part, ...]

    @property
    def ids(self) -> list[int]:
        return [phoneme for part in self.parts for phoneme in part.ids]

    @property
    def main_language(self) -> str:
        return max(self.parts, key=lambda part: len(part.ids)).language


class FrontEnd:
    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self.languages = _usable_languages(context)
        loaders: dict[str, Callable[[], None]] = {"zh": self._load_zh, "en": self._load_en}
        for language in filter(loaders.__contains__, self.languages):
            try:
                loaders[language]()
            except (LookupError, ValueError, OSError) as error:
                cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
                raise SetupError(f"the files for {language!r} are damaged ({cause})") from error

    def read(self, text: str, language: str, voice_language: str = "") -> Reading:
        """Raises `UnreadableError`. A text with nothing speakable has no parts."""
        runs = scripts.runs(text, language, voice_language, self.languages)
        # The model was trained on sentences that end in a mark, and runs on without one.
        if runs and runs[-1].text.rstrip("\"'”’)」』*_ ")[-1:] not in package.pause_map:
            runs[-1] = scripts.Run(runs[-1].language, runs[-1].text + ".")
        parts, texts = [], []
        for run in runs:
            try:
                phonemes, alignment, normalized = package.text_to_phonemes(run.text, run.language)
            except Exception as error:  # whose message may quote the text
                problem = f"the front end for {run.language!r} failed with {type(error).__name__}"
                raise scripts.UnreadableError(problem) from None
            if phonemes:
                parts.append(_Part(run.language, package.phonemes_to_ids(phonemes), alignment))
                texts.append(normalized)
        reading = Reading("".join(texts), tuple(parts))
        # Given only punctuation, the model would make something up.
        spoken = any(package.symbols[n] not in package.pause_map for n in reading.ids)
        return reading if spoken else Reading("", ())

    def features(self, reading: Reading) -> torch.Tensor:
        """Of shape (phonemes, 1024). The model was trained on zeros for all but Chinese."""
        return torch.cat(
            [
                self._roberta([part.alignment])[0]
                if part.language == "zh"
                else torch.zeros(len(part.ids), _FEATURE_WIDTH)
                for part in reading.parts
            ]
        )

    def _load_zh(self) -> None:
        import jieba
        from gsv_tts.GPT_SoVITS.G2P.Chinese import ChineseG2P

        with tempfile.TemporaryDirectory() as root:
            (folder := Path(root, "g2p", "zh")).mkdir(parents=True)
            (folder / "opencpop-strict.txt").symlink_to(self._path("opencpop-strict.txt"))
            package.global_config.chinese_g2p = ChineseG2P(root)
            # jieba would otherwise load whatever is called jieba.cache in the shared /tmp.
            jieba.dt.tmp_dir = root
            jieba.initialize()
        self._roberta = checkpoints.load_roberta(self._path(_ROBERTA))

    def _load_en(self) -> None:
        from antiphon_workers.engines.gpt_sovits.english import English

        package.global_config.english_g2p = English(
            [self._path(name) for name in _DICTIONARIES],
            self._path(_TAGGER),
            files.find(self._context, "namedict_cache.pickle"),
        )

    def _path(self, pattern: str) -> Path:
        path = files.find(self._context, pattern)
        assert path is not None
        return path


def _usable_languages(context: EngineContext) -> tuple[str, ...]:
    """Those that the configuration lists, or else all whose files are there."""
    listed, usable = context.options["languages"], []
    for language in dict.fromkeys(listed or _NEEDS):
        if language not in _NEEDS:
            raise SetupError(
                f"options.languages: there is no front end for {language!r}; "
                f"choose among {', '.join(_NEEDS)}"
            )
        if missing := [name for name in _NEEDS[language] if not files.find(context, name)]:
            problem = (
                f"the language {language!r} needs {', '.join(missing)}; "
                "put them anywhere in the source folder and run `antiphon lock`"
            )
            if listed:
                raise SetupError(problem)
            log.info(problem)
        else:
            usable.append(language)
    return tuple(usable)
