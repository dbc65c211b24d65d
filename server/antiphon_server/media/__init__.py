"""Audio and text as they cross the API: codecs, resampling and sentences."""
