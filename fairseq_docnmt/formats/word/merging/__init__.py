"""Carrying the changes of a source into a translated document that a reviewer has edited."""
