"""Rows of an imported model's output layer that the original does not have, and that must get no probability."""

from collections.abc import MutableMapping

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import EOS

SILENCE = -50.0
"""An output bias that leaves a token no probability to speak of, and still fits in half precision."""
SILENT_ROWS = EOS
"""The number of rows before EOS: `<s>` and `<pad>`, which no imported model writes."""


def restore_marian_output(weights: MutableMapping[str, Tensor], is_tied: bool) -> None:
    """Undo what the conversion from Marian to transformers adds. No tensor is changed in place.

    Marian has no row for padding. The added one has a logit of 0, which would take a large share of the softmax.
    """
    bias = weights["decoder.output_projection.bias"].clone()
    first = bias[:SILENT_ROWS]
    first.copy_(torch.where(first > SILENCE / 2, first + SILENCE, first))  # A child is saved with them silenced.
    weights["decoder.output_projection.bias"] = bias
    if is_tied:  # Of two values for one parameter, the stray output layer would be loaded last.
        weights["decoder.output_projection.weight"] = weights["decoder.embed_tokens.weight"]
