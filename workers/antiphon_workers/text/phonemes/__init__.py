"""From spoken words to phonemes: espeak-ng, words with two sounds, and Kokoro's dictionary."""
