"""Data folders, the document index, datasets and batches."""
