"""Written English, turned into the words that are said."""
