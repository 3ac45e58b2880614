"""Markdown and MDX, as site generators read them."""
