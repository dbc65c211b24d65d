"""Cutting streamed text into segments."""
