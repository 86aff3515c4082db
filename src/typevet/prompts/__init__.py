"""Formats, text parts and framing: pure text, no I/O."""
