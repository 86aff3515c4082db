"""The file that holds the questions, the judge and what was fitted."""
