"""The built-in engines, a folder each."""
