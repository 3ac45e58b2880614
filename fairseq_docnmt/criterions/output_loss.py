"""The output layer and label-smoothed cross-entropy in one pass, which never holds all the logits."""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.modules.adapters import AdaptedOutput, whole_weight
from fairseq_docnmt.modules.products import add_product, fixed_linear, product

_CHUNK_LOGITS = {"cpu": 1 << 22, "cuda": 1 << 26}
_LEAST_ROWS = 384
"""With fewer, a large vocabulary's time goes into reading its weights."""


def output_loss(
    features: Tensor, layer: nn.Linear, targets: Tensor, smoothing: float, unsmoothed: int
) -> tuple[Tensor, Tensor]:
    """From (tokens, width) features and (tokens) targets, fairseq's smoothed loss and the plain one, both summed.

    The first `unsmoothed` tokens of the vocabulary get no share of the smoothing.
    """
    # Of a frozen table with a few new rows, only those get a gradient.
    is_adapted = isinstance(layer, AdaptedOutput)
    learned, learned_rows = (layer.row_change, layer.new_rows) if is_adapted else (layer.weight, None)
    with torch.no_grad():
        weight = whole_weight(layer).detach()
    learns = torch.is_grad_enabled()
    return _OutputLoss.apply(
        features, learned, layer.bias, weight, learned_rows, targets, smoothing, unsmoothed, learns
    )


class _OutputLoss(torch.autograd.Function):
    """Works on a chunk of tokens at a time, and takes its gradient while its logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        learned: Tensor,
        bias: Tensor | None,
        weight: Tensor,
        learned_rows: Tensor | None,
        targets: Tensor,
        smoothing: float,
        unsmoothed: int,
        learns: bool,
    ) -> tuple[Tensor, Tensor]:
        each = smoothing / (len(weight) - unsmoothed - 1)
        on_target = 1 - smoothing - each
        plain, all_types = (features.new_zeros((), dtype=torch.float32) for _ in range(2))
        feature_gradient = torch.zeros_like(features)
        weight_gradient, bias_gradient = (
            torch.zeros_like(value, dtype=torch.float32)
            if learns and value is not None and value.requires_grad
            else None
            for value in (learned, bias)
        )
        size = max(_LEAST_ROWS, _CHUNK_LOGITS.get(features.device.type, 1 << 22) // len(weight))
        output_layer = fixed_linear(weight, bias)
        for start in range(0, len(features), size):
            rows, wanted = features[start : start + size], targets[start : start + size, None]
            logits = output_layer(rows)
            in_place = logits if logits.dtype == torch.float32 else None
            log_probs = torch.log_softmax(logits, 1, torch.float32, out=in_place)
            counts = wanted.ne(PAD)
            plain -= (log_probs.gather(1, wanted) * counts).sum()
            all_types -= (log_probs[:, unsmoothed:].sum(1, keepdim=True) * counts).sum()
            if not learns:
                continue
            gradient = log_probs.exp_().scatter_add_(1, wanted, log_probs.new_full(wanted.shape, -on_target))
            gradient[:, unsmoothed:].sub_(each)
            gradient = gradient.to(logits.dtype)
            feature_gradient[start : start + size] = product(gradient, weight.T) * counts
            if weight_gradient is not None:
                of_learned = gradient if learned_rows is None else gradient[:, learned_rows]
                add_product(weight_gradient, of_learned.T, rows * counts)
            if bias_gradient is not None:
                add_product(bias_gradient[:, None], gradient.T, counts.to(rows.dtype))
        ctx.save_for_backward(feature_gradient, weight_gradient, bias_gradient)
        ctx.mark_non_differentiable(plain)
        return on_target * plain + each * all_types, plain

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return *(None if gradient is None else gradient * scale for gradient in ctx.saved_tensors), *[None] * 6
