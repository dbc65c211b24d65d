"""What the two Qwen3-TTS engines share."""
