"""Engines that do what a test says, found like any plug-in once `tests/plugins` is on the path.

`scripted` speaks noise that depends on the seed, the segment and the frame: one 100 ms frame a
step, at 16 kHz, and one frame for each letter or digit. Its options are in `speaker/engine.toml`,
and words in the text give it orders (see `speaker/engine.py`). `scripted-asr` hears one numbered
word in every half second. `scripted-isolated` is `scripted` with an environment of its own.
`faults` makes any of them fail on cue.
"""
