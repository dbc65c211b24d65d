"""The spans that only English has."""
