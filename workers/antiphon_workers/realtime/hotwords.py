"""The released path of `antiphon_workers.text.hotwords`."""

from antiphon_workers.text.hotwords import looks_copied, sounds_like

__all__ = ["looks_copied", "sounds_like"]
