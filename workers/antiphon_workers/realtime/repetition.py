"""The released path of `antiphon_workers.text.repetition`."""

from antiphon_workers.text.repetition import loop_start

__all__ = ["loop_start"]
