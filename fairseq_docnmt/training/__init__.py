"""How an update is computed, and what a run remembers."""
