"""Whisper on ONNX Runtime, paying for the audio that it has rather than for 30 s of padding."""
