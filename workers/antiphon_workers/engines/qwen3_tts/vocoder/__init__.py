"""The speech tokenizer's decoder, which turns frames of codes into audio."""
