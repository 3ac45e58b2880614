"""Beam search and reference scoring over ensembles whose members may take different context."""
