"""Qwen3-ASR on vLLM."""
