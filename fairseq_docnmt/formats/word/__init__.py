"""Word's documents, in Office Open XML."""
