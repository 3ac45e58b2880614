"""Digests of all that decides a batch's hypotheses."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.digests import code_digest, model_digest
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.translation.options import DecodingOptions


def run_fingerprint(models: Sequence[Model], options: DecodingOptions) -> bytes:
    """Digest the code, the settings, and the models."""
    settings = replace(options, glossary=None, memory=None)  # These act on the search only through the examples.
    digest = hashlib.sha256(code_digest() + repr((torch.__version__, settings)).encode())
    for model in models:
        digest.update(repr((model.spec, model.batch_format)).encode() + model_digest(model))
    return digest.digest()


def batch_fingerprint(batch: Sequence[Example]) -> bytes:
    """Digest every field of every example. The whole batch counts, since neighbours change a score's last digits."""
    return hashlib.sha256(json.dumps(list(batch), default=_plain).encode()).digest()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return vars(value)
