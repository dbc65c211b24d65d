"""vLLM as a source of tokens for an engine under the step loop."""
