"""Qwen3-ASR on the CPU, and all that it shares with `qwen3-asr-vllm`."""
