"""The stages of `docnmt adapt`."""
