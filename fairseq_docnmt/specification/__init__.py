"""What a model is, as plain data that every checkpoint stores. No torch."""
