"""Qwen3-TTS on ONNX Runtime: streaming, continuously batched, and without torch."""
