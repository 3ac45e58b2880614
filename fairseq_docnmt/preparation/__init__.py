"""Raw text to a data folder."""
