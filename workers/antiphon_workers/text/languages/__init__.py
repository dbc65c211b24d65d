"""Verbalising: each language's words for the spans that were found."""
