"""What the two Whisper engines share: its tokens, its prompts, and when to believe it."""
