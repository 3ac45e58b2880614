"""Models for use without this plugin."""
