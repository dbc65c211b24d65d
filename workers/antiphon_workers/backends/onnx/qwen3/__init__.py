"""The Qwen3 language model on ONNX Runtime, for the engines whose models are built around it."""
