"""How a model's arithmetic is run."""
