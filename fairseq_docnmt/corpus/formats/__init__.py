"""One module for each format. Each has `parts` and `read`, and those that we write back have `write`."""
