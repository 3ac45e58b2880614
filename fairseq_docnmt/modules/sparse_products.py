"""Products in which few inputs, or few outputs, count. They are for a CPU, in float32, without gradients.

Each row is computed by itself, so it does not depend on its batch.
"""

import warnings
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.modules.products import Projection

MOST_ACTIVE = 1 / 8
"""With a larger share of inputs that are not zero, a plain product is as fast."""
_OUTPUTS_AT_ONCE = 128
"""Their part of the weight stays in the processor's cache from row to row."""


def sparse_linear(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """A layer that skips zeros. In a trained Transformer most of a ReLU's outputs are zeros (Li et al., 2023)."""
    tables = [part.T.contiguous() for part in weight.detach().split(_OUTPUTS_AT_ONCE)]

    def project(rows: Tensor) -> Tensor:
        columns, starts, values = _active(rows)
        parts = [F.embedding_bag(columns, table, starts, mode="sum", per_sample_weights=values) for table in tables]
        return _with_bias(torch.cat(parts, dim=1), bias)

    return project


def sparse_linear_in_bytes(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """The same with 8-bit weights. The rows stay in float32."""
    table = torch.ops.quantized.embedding_bag_byte_prepack(weight.detach().T.contiguous())
    add_up = torch.ops.quantized.embedding_bag_byte_rowwise_offsets.default

    def project(rows: Tensor) -> Tensor:
        columns, starts, values = _active(rows)
        return _with_bias(add_up(table, columns, starts, per_sample_weights=values), bias)

    return project


def listed_products(
    rows: Tensor, table: Tensor, listed: Tensor, bounds: Tensor, bias: Tensor, scale: float = 1
) -> Tensor:
    """Multiply each row by the table's rows that are `listed`, once each, between its `bounds`, and add their `bias`."""
    _pass_the_warning()
    pairs = torch.sparse_csr_tensor(bounds, listed, bias, (len(rows), len(table)), check_invariants=False)
    return torch.sparse.sampled_addmm(pairs, rows, table.T, alpha=scale).values()


@cache
def _pass_the_warning() -> None:
    """torch says once, with a process's first sparse tensor, that they are in beta."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.zeros(1, 1).to_sparse_csr()


def _active(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the columns that are not zero, where each row's start among them, and their values."""
    values, width = rows.detach().numpy().ravel(), rows.size(1)
    places = np.flatnonzero(values != 0)
    starts = places.searchsorted(np.arange(0, len(values), width))
    return torch.from_numpy(places % width), torch.from_numpy(starts), torch.from_numpy(values[places])


def _with_bias(output: Tensor, bias: Tensor | None) -> Tensor:
    return output if bias is None else output.add_(bias.detach())
