"""The one place that chooses how attention is computed."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.modules.packing import Keys

_VECTOR = 16
"""torch's softmax is several times slower on fewer columns."""


def attention_over(queries: Tensor, keys: Keys, dropout: float = 0.0, scale: float | None = None) -> Tensor:
    """From (batch, heads, time, width) queries to as many rows of values."""
    if keys.reading:
        return keys.reading.attend(queries[:, :, 0], keys.keys, keys.values, queries.size(3) ** -0.5)[:, :, None]
    if keys.for_steps and _prefers_products(queries):
        return _by_products(queries, keys)
    attend = partial(F.scaled_dot_product_attention, dropout_p=dropout, is_causal=keys.is_causal, scale=scale)
    if not (queries.is_cpu and torch.is_autocast_enabled("cpu")):
        return attend(queries, keys.keys, keys.values, keys.bias)
    # torch's bfloat16 attention has a very slow backward pass on a CPU.
    with torch.autocast("cpu", enabled=False):
        bias = None if keys.bias is None else keys.bias.float()
        return attend(queries.float(), keys.keys.float(), keys.values.float(), bias)


def laid_out_for_steps(keys: Keys) -> Keys:
    """Worth a copy, since each decoding step reads them."""
    laid_out = keys.keys.mT.contiguous().mT if _prefers_products(keys.keys) else keys.keys.contiguous()
    return Keys(laid_out, keys.values.contiguous(), keys.bias, for_steps=True)


def _prefers_products(states: Tensor) -> bool:
    return states.is_cpu and states.dtype == torch.float32


def _by_products(queries: Tensor, keys: Keys) -> Tensor:
    """With a few queries, the fused kernel spends its time on transposing keys. These products transpose none."""
    batch, heads, count, width = queries.shape
    rows, time = keys.keys.flatten(0, 1), keys.keys.size(2)
    if rows.stride(1) == 1 or count == 1:
        scores = torch.bmm(queries.flatten(0, 1), rows.mT)
    else:
        scores = torch.bmm(rows, queries.mT.contiguous().flatten(0, 1)).mT.contiguous()
    scores = scores.view(batch, heads, count, time)
    if keys.bias is None:
        scores.mul_(width**-0.5)
    else:
        torch.add(keys.bias, scores, alpha=width**-0.5, out=scores)
    if time < _VECTOR:
        scores = F.pad(scores, (0, _VECTOR - time), value=-math.inf)
    weights = scores.softmax(3).flatten(0, 1)[:, :, :time]
    return torch.bmm(weights, keys.values.flatten(0, 1)).view(batch, heads, count, width)
