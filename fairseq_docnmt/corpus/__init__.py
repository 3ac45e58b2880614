"""Documents in and out. No torch."""
