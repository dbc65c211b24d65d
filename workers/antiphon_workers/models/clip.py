"""A short recording of real speech, for warming up and calibrating."""

from importlib import resources

import numpy as np

from antiphon_workers.runtime.engine import Samples

CLIP_TEXT = "The server is awake and ready to listen."


def spoken_clip() -> Samples:
    """Piper's LJSpeech voice, saying `CLIP_TEXT`."""
    with (resources.files(__package__) / "warm_up.npz").open("rb") as file:
        mu_law = np.load(file)["mu_law"] / 127
    audio: Samples = (np.sign(mu_law) * (256 ** np.abs(mu_law) - 1) / 255).astype(np.float32)
    return audio
