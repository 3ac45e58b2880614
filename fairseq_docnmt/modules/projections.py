"""Linear layers that read the same input, applied as one matrix product."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_docnmt.mapped_weights import release_pages
from fairseq_docnmt.modules.adapters import AdaptedLinear, whole_weight
from fairseq_docnmt.modules.products import Projection, fixed_linear, linear, product
from fairseq_docnmt.modules.quantised import quantised_linear
from fairseq_docnmt.modules.sparse_products import MOST_ACTIVE, sparse_linear

Prepare = Callable[[Tensor, Tensor | None], Projection]
_WORTH_PREPARING = 400
"""Until a layer has had so many rows, it reads its weight where it lies, so that one sentence waits for no copy."""


def _joined(layers: Sequence[nn.Linear], weight_of: Callable[[nn.Linear], Tensor]) -> tuple[Tensor, Tensor | None]:
    if len(layers) == 1:
        return weight_of(layers[0]), layers[0].bias
    weight = torch.cat(list(map(weight_of, layers)), dim=-2)
    if all(layer.bias is None for layer in layers):
        return weight, None
    biases = [weight.new_zeros(layer.weight.shape[:-1]) if layer.bias is None else layer.bias for layer in layers]
    return weight, torch.cat(tuple(biases), dim=-1)


class Projections:
    """For weights that change: they are joined at each call."""

    def __call__(self, rows: Tensor, *layers: nn.Linear) -> Tensor:
        adapted = [layer for layer in layers if isinstance(layer, AdaptedLinear)]
        if len(adapted) < len(layers) or any(layer.bias is not None and layer.bias.requires_grad for layer in layers):
            return linear(rows, *_joined(layers, whole_weight))
        down = torch.cat([layer.lora_down for layer in adapted])
        up = torch.block_diag(*(layer.lora_up for layer in adapted))
        weight, bias = _joined(layers, lambda layer: layer.weight)
        if not weight.is_cpu:
            return F.linear(rows, weight, bias) + F.linear(F.linear(rows, down), up)
        return _AdaptedProduct.apply(rows, weight, bias, down, up)

    def after_relu(self, rows: Tensor, layer: nn.Linear) -> Tensor:
        return self(rows, layer)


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

    def __init__(self, int8: bool = False, exceptions: Mapping[nn.Module, Prepare] | None = None) -> None:
        """`exceptions` are the layers that `int8` must prepare in another way."""
        self._usual: Prepare = quantised_linear if int8 else fixed_linear
        self._exceptions: dict[Hashable, Prepare] = {(layer,): way for layer, way in (exceptions or {}).items() if int8}
        self._prepared: dict[Hashable, Projection] = {}
        self._preparing, self._rows, self._active = threading.Lock(), Counter[Hashable](), Counter[Hashable]()
        self.int8 = int8

    def __call__(self, rows: Tensor, *layers: nn.Linear) -> Tensor:
        if layers not in self._prepared:
            self._rows[layers] += len(rows)
            is_early = self._rows[layers] < _WORTH_PREPARING and not self.int8
            if is_early and rows.is_cpu and layers[0].weight.dim() == 2:
                return torch.cat([product(rows, whole_weight(layer), layer.bias) for layer in layers], dim=-1)
            self.prepared(layers, lambda: _joined(layers, whole_weight))
            for layer in layers:
                release_pages(layer.weight)
        return self._prepared[layers](rows)

    def after_relu(self, rows: Tensor, layer: nn.Linear) -> Tensor:
        """A layer skips zeros if its first rows are mostly so. Not with `int8`, or they would decide others' digits."""
        key, is_plain = (layer,), rows.is_cpu and rows.dtype == layer.weight.dtype == torch.float32
        if key not in self._prepared and is_plain and layer.weight.dim() == 2 and not self.int8:
            self._active[key] += int(rows.count_nonzero())
            is_sparse = self._active[key] <= MOST_ACTIVE * (self._rows[key] + len(rows)) * rows.size(1)
            self._exceptions[key] = sparse_linear if is_sparse else self._usual
        return self(rows, layer)

    def prepared(self, key: Hashable, weights: Callable[[], tuple[Tensor, Tensor | None]]) -> Projection:
        with self._preparing:  # Or two threads would each make a copy.
            if key not in self._prepared:
                self._prepared[key] = self._exceptions.get(key, self._usual)(*weights())
        return self._prepared[key]
