"""Random models with an untrained window, and words between which it can choose."""

import torch

from fairseq_docnmt.models.window import set_window
from fairseq_docnmt.search import window_mixing
from support.architectures import lively

TYPES = 40


def with_synonyms(name, seed=0):
    """Each even token of the output layer is much like the next."""
    model = lively(name, TYPES, seed)
    with torch.no_grad():
        weight = model.decoder.output_projection.weight
        weight[1::2] = weight[::2] + 0.02 * weight[1::2]
    return model


def with_untrained_window(name, seed=0):
    model = with_synonyms(name, seed)
    set_window(model, 1)
    return model


def make_easily_moved(monkeypatch):
    """Context moves a random model too little to count as evidence."""
    monkeypatch.setattr(window_mixing, "NOISE", 0.0)
    monkeypatch.setattr(window_mixing, "EMPHASIS", 100.0)
