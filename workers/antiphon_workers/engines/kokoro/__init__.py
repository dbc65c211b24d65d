"""Kokoro-82M on ONNX Runtime, streamed inside a sentence."""
