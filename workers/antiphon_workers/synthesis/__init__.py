"""Synthesis jobs: a call's segments, put through a synthesis engine."""
