"""What all recognition engines share: voice activity, endpointing and stable text."""
