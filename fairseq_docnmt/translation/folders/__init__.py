"""Translating a whole folder, and on later runs only what has changed in it."""
