"""How many tokens a segment's text can need."""

# At 50 tokens a second: 5 s for the voice and pauses, then about three times an ordinary pace.
# A Chinese character is three bytes, and a digit may stand for a word such as "seventy".
_BASE_TOKENS = 250
_TOKENS_PER_BYTE = 10
_EXTRA_TOKENS_PER_DIGIT = 30


def token_budget(text: str) -> int:
    """A model that hasn't stopped after this many tokens is not going to."""
    digits = sum(character.isdigit() for character in text)
    return _BASE_TOKENS + _TOKENS_PER_BYTE * len(text.encode()) + _EXTRA_TOKENS_PER_DIGIT * digits
