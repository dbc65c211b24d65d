"""What the two Qwen3-ASR engines share."""
