"""Digests of the code and of a model's weights, by which stored results are known to be still valid."""

import hashlib
import zlib
from functools import cache
from pathlib import Path

import torch
from torch import nn

from fairseq_docnmt.mapped_weights import release_pages


@cache
def code_digest() -> bytes:
    """Digest the package's source, which a checkout changes without a new version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def model_digest(model: nn.Module) -> bytes:
    """Digest a model as it is in memory: its file may have changed since."""
    facts: list[object] = []
    for module in model.modules():
        # The number of heads, for one, shows in no weight.
        facts += [type(module), [item for item in vars(module).items() if isinstance(item[1], int | float)]]
    for name, weight in model.named_parameters():
        content = weight.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
        facts += [
            name,
            weight.shape,
            weight.dtype,
            weight.device.type,
            zlib.crc32(content.data),
        ]  # Faster than SHA-256.
        release_pages(weight)
    return hashlib.sha256(repr(facts).encode()).digest()


def weights_digest(model: nn.Module) -> bytes:
    """Digest a sample of each weight, which tells trained models apart, and is the same on every device."""
    digest = hashlib.sha256()
    for weight in model.parameters():
        sample = weight.detach().flatten()[:: max(1, weight.numel() // 1024)]
        digest.update(sample.float().cpu().numpy().tobytes())
        release_pages(weight)
    return digest.digest()
