"""The output layer and label-smoothed cross-entropy in one pass, which never holds all the logits."""

from typing import Any

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.modules.projections import fixed_linear

_CHUNK_LOGITS = {"cpu": 1 << 22, "cuda": 1 << 26}


class OutputLoss(torch.autograd.Function):
    """(tokens, width) features, the (types, width) weight and (tokens) targets, to fairseq's smoothed loss and the
    plain one, both summed. A chunk's gradient is taken while its logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, targets: Tensor, smoothing: float, is_training: bool
    ) -> tuple[Tensor, Tensor]:
        each = smoothing / (len(weight) - 1)
        on_target = 1 - smoothing - each
        plain, all_types = (features.new_zeros((), dtype=torch.float32) for _ in range(2))
        feature_gradient, weight_gradient = torch.zeros_like(features), torch.zeros_like(weight, dtype=torch.float32)
        size = max(1, _CHUNK_LOGITS.get(features.device.type, 1 << 22) // len(weight))
        output_layer = fixed_linear(weight)
        for start in range(0, len(features), size):
            rows, wanted = features[start : start + size], targets[start : start + size, None]
            logits = output_layer(rows)
            log_probs = logits.log_softmax(1, torch.float32)
            counts = wanted.ne(PAD)
            plain -= (log_probs.gather(1, wanted) * counts).sum()
            all_types -= (log_probs.sum(1, keepdim=True) * counts).sum()
            if is_training:
                gradient = (
                    log_probs.exp_().sub_(each).scatter_add_(1, wanted, log_probs.new_full(wanted.shape, -on_target))
                )
                gradient = gradient.to(logits.dtype)
                feature_gradient[start : start + size], rows = gradient @ weight * counts, rows * counts
                if gradient.dtype == torch.float32:
                    weight_gradient.addmm_(gradient.T, rows.float())
                else:
                    weight_gradient += gradient.T @ rows
        ctx.save_for_backward(feature_gradient, weight_gradient)
        ctx.mark_non_differentiable(plain)
        return on_target * plain + each * all_types, plain

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        feature_gradient, weight_gradient = ctx.saved_tensors
        return feature_gradient * scale, weight_gradient * scale, None, None, None
