"""8-bit matrix products on a CPU. Each row has its own scale, so that no sentence depends on its batch."""

import platform
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.modules.products import Projection, processor, usual_count
from fairseq_docnmt.modules.sparse_products import sparse_linear_in_bytes

_ZERO = 128
"""Inputs are unsigned: on signed ones oneDNN falls back to a very slow kernel."""
_TINY = 1e-12
_ROWS_AT_ONCE = 512
"""Of a weight, so that quantising it makes no copy in float32."""
_SAMPLED_ROWS = 4096
_IDENTITY = torch.nn.Identity()
_FBGEMM = ("x86", "fbgemm")
_Product = Callable[[Tensor, Tensor], Tensor]
"""Takes rows, and the factor that brings each into 8 bits."""


def quantised_linear(weight: Tensor, bias: Tensor | None = None, change: Projection = _IDENTITY) -> Projection:
    """Any `change` is first made to the weight's rows."""
    bias = None if bias is None else bias.detach()
    try:
        if weight.dtype != torch.float32:
            raise RuntimeError(f"the weights are {weight.dtype}")
        if platform.machine() != "x86_64":
            return _by_batch(change(weight.detach()), bias)
        return _by_row(map(change, weight.detach().split(_ROWS_AT_ONCE)), bias)
    except (AttributeError, RuntimeError) as error:
        raise UserError(
            f"--int8 does not work with this torch or --dtype ({str(error).splitlines()[0]}). Drop it, or export --to "
            "ctranslate2."
        ) from None


def quantises_by_row(weight: Tensor) -> bool:
    """Whether `quantised_linear` works for weights like this one, with a scale for each row of input."""
    if not (weight.is_cpu and platform.machine() == "x86_64"):
        return False
    try:
        quantised_linear(weight[:1])
    except UserError:
        return False
    return True


def quantised_output_layer(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """For features with outliers, which do not fit 8 bits. Each row's logits come out shifted by one number.

    The large features meet columns in which the weight hardly varies. So each column is centred and scaled, and the
    features take the inverse scale. The shift is the features' product with the mean row.
    """
    centre = weight.detach().mean(0)
    spreads = (weight.detach()[:: max(1, len(weight) // _SAMPLED_ROWS)] - centre).square_().mean(0).sqrt()
    spreads = spreads.clamp(min=1e-4 * float(spreads.max()) + _TINY)
    even = quantised_linear(weight, bias, lambda part: (part - centre).div_(spreads))
    return lambda rows: even(rows * spreads)


def quantised_sparse_linear(weight: Tensor, bias: Tensor | None = None) -> Projection:
    """For rows that are mostly zeros. With VNNI the whole product costs no more than finding the others."""
    skips_zeros = quantises_by_row(weight) and not _has_vnni()
    return (sparse_linear_in_bytes if skips_zeros else quantised_linear)(weight, bias)


def _has_vnni() -> bool:
    return bool(processor().get("avx512_vnni") or processor().get("avx_vnni"))


def _by_row(parts: Iterable[Tensor], bias: Tensor | None) -> Projection:
    """With VNNI, oneDNN is a quarter faster than fbgemm. Without it, fbgemm is up to four times as fast on a few rows."""
    # Without VNNI, two products are added in 16 bits, which leaves 7 for a weight.
    quantised = (_quantised(part, 127 if _has_vnni() else 63) for part in parts)
    integers, scales = map(torch.cat, zip(*quantised, strict=True))
    multiply = (_onednn if _has_vnni() or torch.backends.quantized.engine not in _FBGEMM else _fbgemm)(integers, scales)

    def project(rows: Tensor) -> Tensor:
        steps = _largest(rows).add_(_TINY).div_(127)
        output = multiply(rows, steps.reciprocal())
        return output.mul_(steps) if bias is None else torch.addcmul(bias, output, steps, out=output)

    project(torch.ones(1, integers.size(1)))  # So that a torch with other arguments is found now.
    return project


def _quantised(weight: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    scales = (_largest(weight) / levels).clamp(min=_TINY)
    return (weight / scales).round_().to(torch.int16).to(torch.int8), scales[:, 0]


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), rows.amin(-1, keepdim=True).neg_())


def _onednn(integers: Tensor, scales: Tensor) -> _Product:
    packed, zeros = torch.ops.onednn.qlinear_prepack(integers, None), torch.zeros(len(integers), dtype=torch.long)
    multiply, half_up = torch.ops.onednn.qlinear_pointwise.default, torch.tensor(_ZERO + 0.5)

    def product(rows: Tensor, factors: Tensor) -> Tensor:
        unsigned = torch.empty(usual_count(len(rows)), rows.size(1), dtype=torch.uint8)
        # Through int16, since torch converts floats to bytes one at a time.
        unsigned[: len(rows)] = (rows * factors).add_(half_up).to(torch.int16)
        output = multiply(unsigned, 1.0, _ZERO, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")
        return output[: len(rows)]

    return product


def _fbgemm(integers: Tensor, scales: Tensor) -> _Product:
    zeros = torch.zeros(len(integers), dtype=torch.long)
    with fairseq_fixes.hiding_deprecations():
        quantised = torch._make_per_channel_quantized_tensor(integers, scales.double(), zeros, 0)
    packed = torch.ops.quantized.linear_prepack(quantised, None)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda rows, factors: multiply(rows * factors, 1.0, _ZERO, packed)


def _by_batch(weight: Tensor, bias: Tensor | None) -> Projection:
    """Other processors have only torch's dynamic layer, which scales a whole batch."""
    scales, zeros = (weight.abs().amax(1) / 127).clamp(min=_TINY).double(), torch.zeros(len(weight), dtype=torch.long)
    with fairseq_fixes.hiding_deprecations():
        integers = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
    packed, multiply = torch.ops.quantized.linear_prepack(integers, bias), torch.ops.quantized.linear_dynamic
    return lambda rows: multiply(rows, packed, reduce_range=True)
