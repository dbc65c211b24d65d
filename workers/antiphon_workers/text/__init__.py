"""Text on its way into a model, or out of one."""
