"""The way from a sentence to its translation."""
