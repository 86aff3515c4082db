"""The classifier contract: a request becomes a prompt plan, and logits become answers."""
