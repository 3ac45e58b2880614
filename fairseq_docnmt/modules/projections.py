"""Linear layers that read the same input, applied as one matrix product."""

import platform
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_docnmt import compat
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.modules.adapters import AdaptedLinear, whole_weight

Projection = Callable[[Tensor], Tensor]
_WIDE, _LARGE = 1000, 512 * 512


def _joined(layers: Sequence[nn.Linear], weight_of: Callable[[nn.Linear], Tensor]) -> tuple[Tensor, Tensor | None]:
    if len(layers) == 1:
        return weight_of(layers[0]), layers[0].bias
    weight = torch.cat(list(map(weight_of, layers)))
    if all(layer.bias is None for layer in layers):
        return weight, None
    return weight, torch.cat(
        [weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
    )


class Projections:
    """For weights that change: they are joined at each call."""

    def __call__(self, rows: Tensor, *layers: nn.Linear) -> Tensor:
        adapted = [layer for layer in layers if isinstance(layer, AdaptedLinear)]
        if len(adapted) < len(layers) or any(layer.bias is not None and layer.bias.requires_grad for layer in layers):
            return F.linear(rows, *_joined(layers, whole_weight))
        down = torch.cat([layer.lora_down for layer in adapted])
        up = torch.block_diag(*(layer.lora_up for layer in adapted))
        weight, bias = _joined(layers, lambda layer: layer.weight)
        if not weight.is_cpu:
            return F.linear(rows, weight, bias) + F.linear(F.linear(rows, down), up)
        return _AdaptedProduct.apply(rows, weight, bias, down, up)


class _AdaptedProduct(torch.autograd.Function):
    """rows @ (weight + up @ down).T + bias as one product, with no gradient for the frozen weight and bias."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
        whole = weight.addmm(up, down)  # Under autocast, in its precision.
        ctx.save_for_backward(rows.to(whole.dtype), whole, down.to(whole.dtype), up.to(whole.dtype))
        return product(rows, whole, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        rows, whole, down, up = ctx.saved_tensors
        of_rows = product(gradient, whole.T) if ctx.needs_input_grad[0] else None
        return of_rows, None, None, (gradient @ up).T @ rows, gradient.T @ (rows @ down.T)


class FrozenProjections(Projections):
    """For decoding: weights are joined once and, with `int8`, quantised for the CPU."""

    def __init__(self, int8: bool = False, exact: Collection[nn.Module] = ()) -> None:
        """The `exact` layers are never quantised."""
        self.int8, self._exact = int8, {(layer,) for layer in exact}
        self._prepared: dict[Hashable, Projection] = {}

    def __call__(self, rows: Tensor, *layers: nn.Linear) -> Tensor:
        return self.prepared(layers, lambda: _joined(layers, whole_weight))(rows)

    def prepared(self, key: Hashable, weights: Callable[[], tuple[Tensor, Tensor | None]]) -> Projection:
        if key not in self._prepared:
            weight, bias = weights()
            self._prepared[key] = (_quantised if self.int8 and key not in self._exact else fixed_linear)(weight, bias)
        return self._prepared[key]


@cache
def _has_onednn() -> bool:
    """These operators are private, so a later torch may lack them or take other arguments."""
    if not (torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"):
        return False
    try:
        unit = torch.ones(1, 1, dtype=torch.float32, device="cpu")
        blocked = torch.ops.mkldnn._reorder_linear_weight(unit, None)
        return bool(torch.ops.mkldnn._linear_pointwise(unit, blocked, None, "none", [], "") == 1)
    except (AttributeError, RuntimeError):
        return False


def _suits_onednn(weight: Tensor) -> bool:
    """On a large layer, oneDNN takes about half of MKL's time."""
    is_large = len(weight) >= _WIDE or weight.numel() >= _LARGE
    is_float32 = weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return weight.is_cpu and is_float32 and is_large and _has_onednn()


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` without gradients, for a weight that is used once."""
    if not _suits_onednn(weight):
        return F.linear(rows, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def fixed_linear(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """A linear layer, without gradients, whose weight is laid out once for many calls."""
    if _suits_onednn(weight):
        blocked = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), None)
        return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, blocked, bias, "none", [], "")
    # MKL is up to a third faster on a weight that lies transposed in memory.
    return partial(F.linear, weight=weight.T.contiguous().T if weight.is_cpu else weight, bias=bias)


def _quantised(weight: Tensor, bias: Tensor | None) -> Projection:
    scales = (weight.detach().abs().amax(1) / 127).clamp(min=1e-12).double()
    try:
        with compat.hiding_deprecations():
            integers = torch.quantize_per_channel(
                weight.detach(), scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
            )
        packed, linear = torch.ops.quantized.linear_prepack(integers, bias), torch.ops.quantized.linear_dynamic
    except (AttributeError, RuntimeError) as error:
        raise UserError(
            f"--int8 does not work with this torch or --dtype ({str(error).splitlines()[0]}). Drop it, or export --to ctranslate2."
        ) from None
    # Without VNNI, x86 overflows on 8-bit inputs, so they are cut to 7 bits.
    return lambda rows: linear(rows, packed, reduce_range=True)
