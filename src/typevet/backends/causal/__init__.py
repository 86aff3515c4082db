"""The `transformers` backend: any causal chat model, in this process."""
