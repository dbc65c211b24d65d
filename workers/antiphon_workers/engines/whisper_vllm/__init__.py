"""Whisper on vLLM."""
