"""Audio as it crosses the API: containers, codecs and resampling."""
