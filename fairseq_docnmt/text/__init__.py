"""The text pipeline: tokenise, truecase, split into subwords, and back. No torch."""
