"""Digests of all that decides a batch's hypotheses."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.translation.options import DecodingOptions


def run_fingerprint(models: Sequence[Model], options: DecodingOptions) -> bytes:
    """Digest the code, the settings, and the models as they are in memory: their files may have changed since."""
    settings = replace(options, glossary=None)  # A glossary acts on the search only through the examples.
    digest = hashlib.sha256(_code_fingerprint() + repr((torch.__version__, settings)).encode())
    for model in models:
        for fact in _facts_of(model):
            digest.update(repr(fact).encode())
    return digest.digest()


def batch_fingerprint(batch: Sequence[Example]) -> bytes:
    """Digest every field of every example. The whole batch counts, since neighbours change a score's last digits."""
    return hashlib.sha256(json.dumps(list(batch), default=_plain).encode()).digest()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return vars(value)


def _facts_of(model: Model) -> Iterator[object]:
    yield model.spec, model.batch_format
    for module in model.modules():
        # The number of heads, for one, shows in no weight.
        yield type(module), [item for item in vars(module).items() if isinstance(item[1], int | float)]
    for name, weight in model.named_parameters():
        content = weight.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
        yield name, weight.shape, weight.dtype, weight.device.type, zlib.crc32(content.data)  # Faster than SHA-256.


@cache
def _code_fingerprint() -> bytes:
    """Digest the package's source, which a checkout changes without a new version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()
