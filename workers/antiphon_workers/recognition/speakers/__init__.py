"""Voiceprints of a final's words. The coordinator groups them into speakers, so a worker keeps
nothing about who spoke, and its death loses nothing."""
