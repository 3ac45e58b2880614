"""Data folders, examples and batches."""
