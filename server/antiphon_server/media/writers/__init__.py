"""The compressed outputs: each codec, and how its packets become a file."""
