"""The search for better wording, and its proof on held-out rows."""
