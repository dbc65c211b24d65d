"""Where each call's time went, and what became of it."""
