"""What each token spells, and which tokens a language has no use for."""

import json
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import regex
from babel.core import get_global
from numpy.typing import NDArray

from antiphon_workers.runtime.engine import SetupError

_CONTROL = re.compile(r"<.+>")
_BREAKS = re.compile(r"[\W_]+")


def folded(text: str) -> str:
    """In small letters, with a space for each run of anything but letters and digits."""
    return _BREAKS.sub(" ", text.casefold())


class Vocabulary:
    def __init__(self, folder: Path, size: int) -> None:
        self.texts = [""] * size
        """A token that starts a word starts with a space. One like `<unk>` spells nothing."""
        try:
            pieces = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
            for piece, token in pieces.items():
                self.texts[token] = "" if _CONTROL.fullmatch(piece) else piece.replace("▁", " ")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise SetupError(
                f"tokenizer.json is not this checkpoint's BPE vocabulary ({error!r})"
            ) from None
        self.folded = [folded(text) for text in self.texts]
        by_folded = defaultdict(list)
        for token, text in enumerate(self.folded):
            by_folded[text].append(token)
        self.by_folded = dict(by_folded)
        self.longest = max(map(len, self.folded))
        self.breaks = np.flatnonzero([text.startswith(" ") for text in self.folded])
        """The tokens that end the word before them."""
        self._in_script = cache(self._find_in_script)

    def written_in(self, language: str) -> NDArray[np.bool_]:
        """For each token, whether it spells something with no letter of another script."""
        likely = get_global("likely_subtags").get(language.partition("-")[0], "")  # ru_Cyrl_RU
        return self._in_script(likely.split("_")[1] if likely else "")

    def _find_in_script(self, script: str) -> NDArray[np.bool_]:
        if script not in ("Latn", "Cyrl", "Grek"):
            return np.array([bool(text) for text in self.texts])
        own = regex.compile(rf"[\P{{L}}\p{{Script={script}}}]+")
        return np.array([bool(own.fullmatch(text)) for text in self.texts])
