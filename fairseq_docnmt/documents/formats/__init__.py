"""One module a format. Each has `read(document)`, which finds the passages and says how they are written."""
