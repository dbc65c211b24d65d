"""Spark-TTS and its fine-tunes: speech tokens from vLLM, audio from BiCodec."""
