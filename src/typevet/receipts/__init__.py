"""The stored result of a run: schema, digests, verify, diff and reports."""
