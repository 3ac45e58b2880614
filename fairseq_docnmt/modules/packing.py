"""A padded batch's real tokens as rows, so that nothing is computed on padding."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.modules.key_pool import Reading


class Packing:
    """Moves between (batch, time, ...) and (real tokens, ...)."""

    def __init__(self, batch: int, time: int, is_real: Tensor | None = None, keeps_padding: bool = False) -> None:
        """With `keeps_padding`, no shape depends on the data, as a CUDA graph requires."""
        self.batch, self.time, self.is_real = batch, time, is_real
        self.keeps_padding = keeps_padding
        self.index = None if is_real is None or keeps_padding else is_real.flatten().nonzero()[:, 0]

    @classmethod
    def of(cls, tokens: Tensor, keeps_padding: bool = False) -> "Packing":
        is_real = tokens.ne(PAD)
        return cls(len(tokens), tokens.size(1), is_real if keeps_padding or not is_real.all() else None, keeps_padding)

    def pack(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1)
        return rows if self.index is None else rows.index_select(0, self.index)

    def pad(self, rows: Tensor) -> Tensor:
        if self.index is not None:
            rows = rows.new_zeros(self.batch * self.time, rows.size(1)).index_copy_(0, self.index, rows)
        return rows.view(self.batch, self.time, -1)

    def heads(self, rows: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        """(tokens, parts * width) to `parts` tensors of (batch, heads, time, width / heads)."""
        padded = self.pad(rows).view(self.batch, self.time, parts, heads, -1)
        return tuple(part.transpose(1, 2) for part in padded.unbind(2))

    def attention_bias(self, like: Tensor) -> Tensor | None:
        """(batch, 1, 1, time), which hides padding from attention."""
        if self.is_real is None:
            return None
        return aligned(like.new_zeros(self.batch, self.time).masked_fill_(~self.is_real, -math.inf)[:, None, None])


class States(NamedTuple):
    rows: Tensor
    """(real tokens, width)"""
    packing: Packing


class Keys(NamedTuple):
    """What attention reads. The first two are (batch, heads, time, width / heads)."""

    keys: Tensor
    values: Tensor
    bias: Tensor | None
    is_causal: bool = False
    for_steps: bool = False
    """Whether only a sentence's beams read them, one token each."""
    reading: Reading | None = None
    """If they are a pool's, and so lack the batch's axis, the slots that each query reads."""


class Encoded(NamedTuple):
    source: States
    context: States | None = None
    sentences: Tensor | None = None
    """In a window, (batch, time): the sentence of each source token."""


def aligned(bias: Tensor) -> Tensor:
    """A GPU's fused attention copies a bias, in every layer, unless its rows start at multiples of 8."""
    if bias.is_cpu or not any(stride % 8 for stride in bias.stride()[:-1]):
        return bias
    return bias.new_empty(*bias.shape[:-1], -(-bias.size(-1) // 8) * 8)[..., : bias.size(-1)].copy_(bias)


def dropout(rows: Tensor, probability: float, is_training: bool) -> Tensor:
    if not is_training or probability == 0:
        return rows
    if not rows.is_cpu or probability == 1:
        return torch.nn.functional.dropout(rows, probability)
    # On a CPU torch draws 64 random bits for each element, one at a time. Sixteen are plenty.
    bits = torch.empty(-(-rows.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    is_kept = bits[: rows.numel()].view_as(rows) >= round(probability * 2**16) - 2**15
    return rows * is_kept.to(rows.dtype).mul_(1 / (1 - probability))
