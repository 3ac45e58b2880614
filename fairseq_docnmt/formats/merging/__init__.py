"""Joining a reviewer's edits with the next translation of a text file."""
