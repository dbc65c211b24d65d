"""OpenAI's audio API, as its `openai` package speaks it."""
