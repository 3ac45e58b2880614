"""Linear layers that read the same input, applied as one matrix product."""

import platform
from collections.abc import Callable, Hashable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_docnmt import compat

Projection = Callable[[Tensor], Tensor]
_WIDE = 1000
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"


def _joined(layers: tuple[nn.Linear, ...]) -> tuple[Tensor, Tensor | None]:
    if len(layers) == 1:
        return layers[0].weight, layers[0].bias
    weight = torch.cat([layer.weight for layer in layers])
    if all(layer.bias is None for layer in layers):
        return weight, None
    return weight, torch.cat(
        [weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
    )


class Projections:
    """For weights that change: they are joined at each call."""

    def __call__(self, rows: Tensor, *layers: nn.Linear) -> Tensor:
        return F.linear(rows, *_joined(layers))


class FrozenProjections(Projections):
    """For decoding: weights are joined once and, with `int8`, quantised for the CPU."""

    def __init__(self, int8: bool = False) -> None:
        self.int8 = int8
        self._prepared: dict[Hashable, Projection] = {}

    def __call__(self, rows: Tensor, *layers: nn.Linear) -> Tensor:
        return self.prepared(layers, lambda: _joined(layers))(rows)

    def prepared(self, key: Hashable, weights: Callable[[], tuple[Tensor, Tensor | None]]) -> Projection:
        if key not in self._prepared:
            weight, bias = weights()
            self._prepared[key] = _quantised(weight, bias) if self.int8 else fixed_linear(weight, bias)
        return self._prepared[key]


def fixed_linear(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """A linear layer, without gradients, whose weight is laid out once for many calls."""
    if (
        weight.is_cpu
        and weight.dtype == torch.float32
        and len(weight) >= _WIDE
        and _HAS_ONEDNN
        and not torch.is_autocast_enabled("cpu")
    ):
        # On a layer as wide as a vocabulary, oneDNN takes about half of MKL's time.
        blocked = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), None)
        return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, blocked, bias, "none", [], "")
    # MKL is up to a third faster on a weight that lies transposed in memory.
    return partial(F.linear, weight=weight.T.contiguous().T if weight.is_cpu else weight, bias=bias)


def _quantised(weight: Tensor, bias: Tensor | None) -> Projection:
    scales = (weight.detach().abs().amax(1) / 127).clamp(min=1e-12).double()
    with compat.hiding_deprecations():
        integers = torch.quantize_per_channel(
            weight.detach(), scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
        )
    packed = torch.ops.quantized.linear_prepack(integers, bias)
    # Without VNNI, x86 overflows on 8-bit inputs, so they are cut to 7 bits.
    return lambda rows: torch.ops.quantized.linear_dynamic(rows, packed, reduce_range=True)
