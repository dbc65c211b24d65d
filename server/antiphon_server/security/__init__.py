"""Where the server listens, and who may call it."""
