"""The three ways to ask for a voice: by description, by a recording, and by a fine-tune's name."""

import re
import string
from collections.abc import Sequence

from antiphon_workers.engines.spark_tts.tokens import Vocabulary
from antiphon_workers.runtime.engine import SetupError

# Both are in the order of the numbers in their tokens.
GENDERS = ("female", "male")
LEVELS = ("very_low", "low", "moderate", "high", "very_high")

_CONTROL = re.compile(r"(<\|\w+\|>)")


class Prompts:
    """Builds token ids. Control tokens come from templates only, never from what fills them."""

    def __init__(self, vocabulary: Vocabulary, speaker_template: str) -> None:
        self._vocabulary = vocabulary
        self._speaker_template = speaker_template
        try:
            fields = {field for _, field, _, _ in string.Formatter().parse(speaker_template)}
        except ValueError as error:
            raise SetupError(f"options.prompt_template is malformed: {error}") from error
        if fields - {None, "speaker"} != {"text"}:
            raise SetupError(
                "options.prompt_template must hold {text}, may hold {speaker}, and no other field"
            )
        self.named("", "")  # An unknown control token fails now, not in a call.

    def described(self, text: str, gender: str, pitch: str, speed: str) -> list[int]:
        """The model goes on to draw a voice that fits."""
        return self._fill(
            "<|task_controllable_tts|><|start_content|>{text}<|end_content|><|start_style_label|>"
            f"<|gender_{GENDERS.index(gender)}|><|pitch_label_{LEVELS.index(pitch)}|>"
            f"<|speed_label_{LEVELS.index(speed)}|><|end_style_label|>",
            text=text,
        )

    def named(self, text: str, speaker: str) -> list[int]:
        return self._fill(self._speaker_template, text=text, speaker=speaker)

    def cloned(
        self, text: str, voice: Sequence[int], transcript: str, semantic: Sequence[int]
    ) -> list[int]:
        """With a transcript, the model continues the recording whose tokens are `semantic`."""
        prompt = self._fill(
            "<|task_tts|><|start_content|>{text}<|end_content|><|start_global_token|>",
            text=transcript + text,
        )
        control = self._vocabulary.control
        prompt += [*self.voice_ids(voice), control("<|end_global_token|>")]
        if transcript:
            prompt.append(control("<|start_semantic_token|>"))
            prompt += [control(f"<|bicodec_semantic_{code}|>") for code in semantic]
        return prompt

    def voice_ids(self, voice: Sequence[int]) -> list[int]:
        return [self._vocabulary.control(f"<|bicodec_global_{code}|>") for code in voice]

    def _fill(self, template: str, **fields: str) -> list[int]:
        ids = []
        for piece in _CONTROL.split(template):
            if _CONTROL.fullmatch(piece):
                ids.append(self._vocabulary.control(piece))
            else:
                ids += self._vocabulary.text(piece.format(**fields))
        return ids
