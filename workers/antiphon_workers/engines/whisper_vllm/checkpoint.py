"""What the engine reads of a checkpoint itself, and the ones that vLLM would get wrong."""

from pathlib import Path

from antiphon_workers.models.whisper.settings import read_settings
from antiphon_workers.models.whisper.vocabulary import Vocabulary
from antiphon_workers.runtime.engine import SetupError


def read_vocabulary(folder: Path) -> tuple[Vocabulary, int]:
    """The vocabulary, and the number of tokens that the decoder holds."""
    try:
        settings = read_settings(folder)
        decoder_tokens: int = settings["max_target_positions"]
        vocabulary = Vocabulary(folder, settings["vocab_size"], settings)
    except (LookupError, ValueError) as error:
        raise SetupError(
            f"the model's files are not a whole Whisper checkpoint ({error!r}); point `source` at "
            "one in Transformers' format"
        ) from error
    if not settings.get("tie_word_embeddings", True):
        raise SetupError(
            "this checkpoint has an output layer of its own, which vLLM would leave out; "
            "run it with the engine `whisper`"
        )
    return vocabulary, decoder_tokens
