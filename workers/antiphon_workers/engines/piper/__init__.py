"""Piper voices (VITS graphs in ONNX), decoded window by window."""
