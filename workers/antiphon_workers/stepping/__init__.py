"""The step loop: which of a worker's jobs get the engine next."""
