"""Scores, intervals, paired tests and calibrators over label distributions."""
