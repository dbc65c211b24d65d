"""Classifying: one pass over a cleaned text marks what each stretch of it is."""
