"""All that tests share. No test imports another."""
