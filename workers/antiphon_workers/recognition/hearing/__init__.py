"""What to ask an engine, and what to believe, for every recogniser.

A policy is a pure generator that yields each `Ask` and is sent its hypothesis. `hear.py` puts them
in order.
"""
