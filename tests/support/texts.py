"""Texts to speak, of three lengths."""

SHORT = "Hello, this is a quick test."
LONG = (
    "When the morning train finally pulled into the station, the travellers gathered their bags "
    "and walked slowly toward the old market square in search of breakfast."
)
PARAGRAPH = (
    "The harbour was quiet when we arrived. A few boats had already left for the fishing grounds, "
    "and the rest lay waiting for the tide. We asked an old man where we could find a room. He "
    "pointed up the hill, said that the last house usually had one, and went back to his nets."
)
