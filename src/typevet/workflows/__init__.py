"""Whole jobs over rows: judge them, calibrate on them."""
