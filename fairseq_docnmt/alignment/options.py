"""The defaults of `docnmt align`, which its flags show without loading a library."""

DEFAULT_ENCODER = "sentence-transformers/LaBSE"
SMALL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
