"""Writing ONNX graphs, and running them on the CPU with ONNX Runtime."""
