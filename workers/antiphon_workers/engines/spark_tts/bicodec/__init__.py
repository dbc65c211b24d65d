"""BiCodec for inference, on its released tensors. Needs only torch, NumPy and safetensors."""
