"""The output layer and label-smoothed cross-entropy in one pass, which never holds all the logits."""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.modules.adapters import AdaptedOutput, whole_weight
from fairseq_docnmt.modules.projections import fixed_linear, product

_CHUNK_LOGITS = {"cpu": 1 << 22, "cuda": 1 << 26}


@torch.no_grad()
def token_log_probs(features: Tensor, layer: nn.Linear, targets: Tensor) -> Tensor:
    """From (tokens, width) features and (tokens) targets, the log-probability of each."""
    output_layer, size = fixed_linear(whole_weight(layer), layer.bias), _chunk_size(features, layer.out_features)
    chunks = zip(features.split(size), targets[:, None].split(size), strict=True)
    return torch.cat([output_layer(rows).log_softmax(1, torch.float32).gather(1, ids)[:, 0] for rows, ids in chunks])


def output_loss(
    features: Tensor, layer: nn.Linear, targets: Tensor, smoothing: float, emphasis: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """From the same, fairseq's smoothed loss and the plain one, both summed. `emphasis` weights each token in the first."""
    # Of a frozen table with a few new rows, only those get a gradient.
    learned, learned_rows = (
        (layer.row_change, layer.new_rows) if isinstance(layer, AdaptedOutput) else (layer.weight, None)
    )
    with torch.no_grad():
        weight = whole_weight(layer).detach()
    return _OutputLoss.apply(
        features, learned, layer.bias, weight, learned_rows, targets, emphasis, smoothing, torch.is_grad_enabled()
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
        emphasis: Tensor | None,
        smoothing: float,
        learns: bool,
    ) -> tuple[Tensor, Tensor]:
        each = smoothing / (len(weight) - 1)
        on_target = 1 - smoothing - each
        plain, smoothed = (features.new_zeros((), dtype=torch.float32) for _ in range(2))
        feature_gradient = torch.zeros_like(features)
        weight_gradient, bias_gradient = (
            torch.zeros_like(value, dtype=torch.float32)
            if learns and value is not None and value.requires_grad
            else None
            for value in (learned, bias)
        )
        size = _chunk_size(features, len(weight))
        output_layer = fixed_linear(weight, bias)
        for start in range(0, len(features), size):
            rows, wanted = features[start : start + size], targets[start : start + size, None]
            logits = output_layer(rows)
            log_probs = logits.log_softmax(1, torch.float32)
            counts, of_wanted = wanted.ne(PAD), log_probs.gather(1, wanted)
            plain -= (of_wanted * counts).sum()
            counts = counts if emphasis is None else counts * emphasis[start : start + size, None].to(rows.dtype)
            smoothed -= ((on_target * of_wanted + each * log_probs.sum(1, keepdim=True)) * counts).sum()
            if not learns:
                continue
            gradient = log_probs.exp_().sub_(each).scatter_add_(1, wanted, log_probs.new_full(wanted.shape, -on_target))
            gradient = gradient.to(logits.dtype)
            feature_gradient[start : start + size] = product(gradient, weight.T) * counts
            if weight_gradient is not None:
                of_learned = gradient if learned_rows is None else gradient[:, learned_rows]
                _add_product(weight_gradient, of_learned.T, rows * counts)
            if bias_gradient is not None:
                _add_product(bias_gradient[:, None], gradient.T, counts.to(rows.dtype))
        ctx.save_for_backward(feature_gradient, weight_gradient, bias_gradient)
        ctx.mark_non_differentiable(plain)
        return smoothed, plain

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return *(None if gradient is None else gradient * scale for gradient in ctx.saved_tensors), *[None] * 6


def _chunk_size(features: Tensor, types: int) -> int:
    return max(1, _CHUNK_LOGITS.get(features.device.type, 1 << 22) // types)


def _add_product(total: Tensor, first: Tensor, second: Tensor) -> None:
    if first.dtype == torch.float32:
        total.addmm_(first, second.float())
    else:
        total += first @ second
