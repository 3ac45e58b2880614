"""Linear layers that read a ReLU's output, and skip its zeros.

In a trained Transformer nine tenths or more of that output are zeros (Li et al., 2023). A row's result is the sum of the
few columns that it uses, so it does not depend on its batch.
"""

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
    """For a matrix of rows on a CPU, in float32, without gradients."""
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


def _active(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the columns that are not zero, where each row's start among them, and their values."""
    values, width = rows.detach().numpy().ravel(), rows.size(1)
    places = np.flatnonzero(values != 0)
    starts = places.searchsorted(np.arange(0, len(values), width))
    return torch.from_numpy(places % width), torch.from_numpy(starts), torch.from_numpy(values[places])


def _with_bias(output: Tensor, bias: Tensor | None) -> Tensor:
    return output if bias is None else output.add_(bias.detach())
