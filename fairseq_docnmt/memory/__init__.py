"""A translation memory: reading it, its index, and what it offers for a sentence."""
