"""Files and tables become checked rows."""
