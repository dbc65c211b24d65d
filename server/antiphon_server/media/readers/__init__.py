"""One reader for each kind of input: bytes in, as they arrive, and blocks of samples out."""
