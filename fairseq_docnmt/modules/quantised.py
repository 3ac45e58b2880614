"""8-bit matrix products on a CPU. Each row has its own scale, so that no sentence depends on its batch."""

import platform

import torch
from torch import Tensor

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.modules.products import Projection, fixed_linear, processor

_ZERO = 128
"""Inputs are unsigned: on signed ones oneDNN falls back to a very slow kernel."""
_TINY = 1e-12


def quantised_linear(weight: Tensor, bias: Tensor | None = None) -> Projection:
    try:
        if weight.dtype != torch.float32:
            raise RuntimeError(f"the weights are {weight.dtype}")
        return (_by_row if platform.machine() == "x86_64" else _by_batch)(weight.detach(), bias)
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

    The large features meet directions in which the weight hardly varies. So the weight is centred and whitened, the
    features take the inverse map in float32, and a rotation spreads what is left over all the columns.
    """
    centred = weight.detach().float() - weight.detach().float().mean(0)
    variances, directions = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    spreads = variances.clamp(min=1e-8 * float(variances.max()) + _TINY).sqrt()
    noise = torch.randn(directions.shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    rotation = torch.linalg.qr(noise).Q
    whitened = quantised_linear((centred @ (directions / spreads @ rotation).float()).to(weight.dtype), bias)
    inverse = fixed_linear((directions * spreads @ rotation).T.float().contiguous())
    return lambda rows: whitened(inverse(rows))


def _by_row(weight: Tensor, bias: Tensor | None) -> Projection:
    # Without VNNI, two products are added in 16 bits, which leaves 7 for a weight.
    levels = 127 if processor().get("avx512_vnni") or processor().get("avx_vnni") else 63
    scales, zeros = (weight.abs().amax(1) / levels).clamp(min=_TINY), torch.zeros(len(weight), dtype=torch.long)
    packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round_().to(torch.int8), None)
    multiply, half_up = torch.ops.onednn.qlinear_pointwise.default, torch.tensor(_ZERO + 0.5)

    def project(rows: Tensor) -> Tensor:
        steps = rows.abs().amax(-1, keepdim=True).add_(_TINY).div_(127)
        # Through int16, since torch converts floats to bytes one at a time.
        integers = (rows * steps.reciprocal()).add_(half_up).to(torch.int16).to(torch.uint8)
        output = multiply(integers, 1.0, _ZERO, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")
        return output.mul_(steps) if bias is None else torch.addcmul(bias, output, steps, out=output)

    project(weight[:1])  # So that a torch with other arguments is found now.
    return project


def _by_batch(weight: Tensor, bias: Tensor | None) -> Projection:
    """Other processors have only torch's dynamic layer, which scales a whole batch."""
    scales, zeros = (weight.abs().amax(1) / 127).clamp(min=_TINY).double(), torch.zeros(len(weight), dtype=torch.long)
    with fairseq_fixes.hiding_deprecations():
        integers = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
    packed, multiply = torch.ops.quantized.linear_prepack(integers, bias), torch.ops.quantized.linear_dynamic
    return lambda rows: multiply(rows, packed, reduce_range=True)
