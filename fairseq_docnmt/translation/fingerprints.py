"""Digests of all that decides a batch's hypotheses."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.digests import code_digest, model_digest, weights_digest
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import Translator


def run_fingerprint(models: Sequence[Model], options: DecodingOptions) -> bytes:
    """Digest the code, the settings, and the models."""
    settings = replace(options, glossary=None, memory=None)  # These act on the search only through the examples.
    digest = hashlib.sha256(code_digest() + repr((torch.__version__, settings)).encode())
    for model in models:
        digest.update(repr((model.spec, model.batch_format)).encode() + model_digest(model))
    return digest.digest()


def settings_fingerprint(translator: Translator) -> str:
    """Digest what a user chooses that changes translations: the weights, the glossary, the memories and the search."""
    options, digest = translator.options, hashlib.sha256()
    for model in translator.ensemble.models:
        digest.update(weights_digest(model))
    terms = sorted(options.glossary.items()) if isinstance(options.glossary, Mapping) else None
    files = [*translator.memory.files, *([options.glossary] if isinstance(options.glossary, str | Path) else [])]
    sizes = [Path(path).stat().st_size for path in files if Path(path).is_file()]
    search = options.beam, options.lenpen, options.max_len, options.context_window, options.bare, options.no_guards
    pruning = () if options.prune is None else (options.prune,)
    digest.update(repr((terms, sizes, search + pruning)).encode())
    return digest.hexdigest()


def batch_fingerprint(batch: Sequence[Example]) -> bytes:
    """Digest every field of every example. The whole batch counts, since neighbours change a score's last digits."""
    return hashlib.sha256(json.dumps(list(batch), default=_plain).encode()).digest()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return vars(value)
