"""Gives each 16 kHz NAME.pcm in a folder its Distill-MOS score, as NAME.mos. It needs torch.

python -m benchmarks.kokoro.mos FOLDER
"""

import sys
from pathlib import Path
from types import ModuleType

import torch

from tests.support.scoring import as_floats


def main() -> None:
    sys.modules["torchaudio"] = ModuleType("torchaudio")  # only its command line reads files
    from distillmos import ConvTransformerSQAModel

    model = ConvTransformerSQAModel().eval()
    for clip in sorted(Path(sys.argv[1]).glob("*.pcm")):
        if not (score := clip.with_suffix(".mos")).exists():
            with torch.inference_mode():
                audio = torch.from_numpy(as_floats(clip.read_bytes()))
                score.write_text(str(model(audio[None]).item()))


if __name__ == "__main__":
    main()
