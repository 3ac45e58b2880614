"""One file per registered model."""
