"""Scores, significance and tables. No torch."""
