"""Checkpoints: what they hold, and starting one model from another."""
