"""Untrained models and hand-made examples, without a training command."""

from argparse import Namespace
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.data import Dictionary

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS, Languages, Side
from fairseq_docnmt.models.factory import build_model, specify
from fairseq_docnmt.specification.context import NEIGHBOURS
from fairseq_docnmt.specification.framing import Framing


def languages_of(types=30):
    dictionary = Dictionary()
    for index in range(len(dictionary), types):
        dictionary.add_symbol(f"w{index}")
    return Languages(Side("en", dictionary), Side("fr", dictionary))


def task_of(languages):
    return SimpleNamespace(source_dictionary=languages.source.dictionary, target_dictionary=languages.target.dictionary)


def build(arch, types=30, seed=0, concat=(0, 0), parts=None, window=0, **settings):
    """With `parts`, it is like an imported model, and has a framing too."""
    torch.manual_seed(seed)
    args = Namespace(
        **{"dropout": 0.0, "max_source_positions": 1024, "max_target_positions": 1024, **settings}, arch=arch
    )
    spec = specify(args, concat_source=concat[0], concat_target=concat[1], window=window)
    if parts:
        framing = Framing(("w5", "w6"), ("</s>", "w7"), ("<s>", "w8"), ("<s>", "<unk>", "w8"))
        spec = replace(spec, parts=replace(spec.parts, **parts), framing=framing, family="any")
    return build_model(args, spec, languages_of(types), is_stored=False).eval()


def random_document(length, types=30, seed=0):
    rng = np.random.default_rng(seed)
    sources, targets = (
        [np.append(rng.integers(4, types, rng.integers(1, 9)), EOS) for _ in range(length)] for _ in "st"
    )
    return [
        Example(sources[i], targets[i], sources[:i], [*sources, None][i + 1], targets[:i], [*targets, None][i + 1], i)
        for i in range(length)
    ]


def neighbour(example, name):
    return next(iter(example.sentences(NEIGHBOURS[name])), None)


def sentence_loss(encoder, decoder, source, target, smoothing):
    """One unpadded sentence, through torch's own loss."""
    if target is None:
        return 0.0
    encoded = encoder(torch.tensor(source)[None])
    logits = decoder(torch.tensor([[2, *target[:-1]]]), encoder_out=encoded)[0][0]
    types = logits.size(1)  # fairseq spreads the smoothing over the other types, torch over all.
    return F.cross_entropy(
        logits, torch.tensor(target), reduction="sum", label_smoothing=smoothing * types / (types - 1)
    )
