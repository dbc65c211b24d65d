"""Qwen3-TTS through its makers' `qwen-tts` package, in an environment of its own."""
