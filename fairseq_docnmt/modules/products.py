"""The one place that chooses a floating-point matrix product, forward and backward.

The choice follows the processor, never a stopwatch, so that a run repeats exactly. torch's default on x86 is MKL, which
is the fastest on Intel's processors but leaves AVX-512 unused on AMD's. There oneDNN is up to 2.5 times as fast.
"""

import platform
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.process import trim_heap

Projection = Callable[[Tensor], Tensor]
_WIDE = 512
"""From here a plain product spends much of a decoding step on laying the weight out."""
_NARROW = 256
"""With any side shorter, a product that runs once does not repay oneDNN's compiling a kernel for its shape."""
_USUAL_ROWS = 256
_ROUNDING = 1e-6
"""A change of this share of the largest weight is no more than a product's own rounding."""


@cache
def _has_onednn() -> bool:
    """These operators are private, so a later torch may lack them or take other arguments."""
    if not (torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"):
        return False
    try:
        unit = torch.ones(1, 1, dtype=torch.float32, device="cpu")
        blocked = torch.ops.mkldnn._reorder_linear_weight(unit, _USUAL_ROWS)
        return bool(torch.ops.mkldnn._linear_pointwise(unit, blocked, None, "none", [], "") == 1)
    except (AttributeError, RuntimeError):
        return False


@cache
def processor() -> dict[str, Any]:
    """Its `cpu_name` and its instruction sets. Empty under a torch that cannot tell."""
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


def _prefers_onednn() -> bool:
    return bool(processor().get("avx512_f")) and "Intel" not in processor().get("cpu_name", "Intel")


def _can_use_onednn(rows: Tensor) -> bool:
    return rows.is_cpu and rows.dtype == torch.float32 and not torch.is_autocast_enabled("cpu") and _has_onednn()


def _is_worth_a_kernel(rows: Tensor, outputs: int) -> bool:
    return min(*rows.shape, outputs) >= _NARROW and _prefers_onednn() and _can_use_onednn(rows)


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` without gradients, for a weight that is used once."""
    return (_onednn if _is_worth_a_kernel(rows, len(weight)) else F.linear)(rows, weight, bias)


def add_product(total: Tensor, first: Tensor, second: Tensor) -> None:
    """Add `first @ second` to a float32 total."""
    if first.dtype == torch.float32 and not _is_worth_a_kernel(first, second.size(1)):
        total.addmm_(first, second.float())
    else:
        total += product(first, second.T)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` of a matrix of rows, with gradients."""
    return (_Linear.apply if _is_worth_a_kernel(rows, len(weight)) else F.linear)(rows, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows if ctx.needs_input_grad[1] else None, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (rows, weight), (of_rows, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        for_rows = product(gradient, weight.T) if of_rows else None
        for_weight = product(gradient.T, rows.T) if of_weight else None
        return for_rows, for_weight, gradient.sum(0) if of_bias else None


def fixed_linear(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """A linear layer, without gradients, whose weight is laid out once for many calls."""
    if weight.dim() == 3:
        return partial(stacked_linear, weight=weight, bias=bias)
    weight, is_wide = weight.detach(), min(weight.shape) >= _WIDE
    if _can_use_onednn(weight) and _prefers_halves() and _fits_halves(weight):
        return _stored_in_halves(weight, bias)
    if _can_use_onednn(weight) and is_wide and not _prefers_onednn() and _works(_packed_for_mkl):
        return _packed_for_mkl(weight, bias)
    if _can_use_onednn(weight) and (is_wide or _prefers_onednn()):
        return partial(_in_usual_counts, weight=torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS), bias=bias)
    # MKL is up to a third faster on a weight that lies transposed in memory.
    return partial(F.linear, weight=weight.T.contiguous().T if weight.is_cpu else weight, bias=bias)


def _prefers_halves() -> bool:
    return bool(processor().get("avx2")) and not processor().get("avx512_f") and _works(_stored_in_halves)


def _fits_halves(weight: Tensor) -> bool:
    """Whether float16 loses nothing, as for a model that was trained or stored in 16 bits."""
    parts = weight.split(_USUAL_ROWS)
    return all(part.half().float().sub_(part).abs_().max() <= _ROUNDING * part.abs().max() for part in parts)


def _stored_in_halves(weight: Tensor, bias: Tensor | None) -> Projection:
    """The arithmetic stays float32. With half as much to read, fbgemm reaches the full rate on 30 rows, not 250."""
    packed = torch.ops.quantized.linear_prepack_fp16(weight, None if bias is None else bias.detach())
    multiply = torch.ops.quantized.linear_dynamic_fp16.default
    return lambda rows: multiply(rows, packed)


def _packed_for_mkl(weight: Tensor, bias: Tensor | None) -> Projection:
    """A packed weight serves any number of rows. torch reads the original only if it is told that the number differs."""
    trim_heap()  # MKL takes megabytes more than it fills, and would hold on to any used pages among them.
    packed, shape = torch.ops.mkl._mkl_reorder_linear_weight(weight, _USUAL_ROWS), weight.new_zeros(1).expand_as(weight)
    multiply = torch.ops.mkl._mkl_linear.default
    return lambda rows: multiply(rows, packed, shape, bias, rows.numel() // rows.size(-1))


@cache
def _works(lay_out: Callable[[Tensor, None], Projection]) -> bool:
    try:
        return bool(lay_out(torch.ones(2, 3, device="cpu"), None)(torch.ones(5, 3, device="cpu")).eq(3).all())
    except (AttributeError, RuntimeError):
        return False


def usual_count(rows: int) -> int:
    """Round a number of rows up to one of few. oneDNN compiles a kernel for each, and keeps half a megabyte for it."""
    step = max(8, 1 << rows.bit_length() >> 5) if rows > 4 else 1
    return -(-rows // step) * step


def _in_usual_counts(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    missing = usual_count(len(rows)) - len(rows) if rows.dim() == 2 else 0
    return _onednn(F.pad(rows, (0, 0, 0, missing)) if missing else rows, weight, bias)[: len(rows)]


def stacked_linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Several members' layers, (members, out, in), each on its own equal share of the rows."""
    shares = rows.unflatten(0, (len(weight), -1))
    return (torch.bmm(shares, weight.mT) if bias is None else bias[:, None].baddbmm(shares, weight.mT)).flatten(0, 1)
