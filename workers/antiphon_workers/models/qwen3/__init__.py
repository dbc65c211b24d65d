"""The Qwen3 language model's sizes and tokenizer."""
