"""fairseq's fconv, computed from its own modules' weights on packed rows, with each convolution as one matrix product."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from fairseq.models.fconv import AttentionLayer, FConvDecoder, FConvEncoder
from fairseq.modules import ConvTBC, GradMultiply
from torch import Tensor, nn

from fairseq_docnmt.modules.attention import attention_over
from fairseq_docnmt.modules.packing import Keys, Packing, States, dropout
from fairseq_docnmt.modules.products import linear

ROOT_HALF = math.sqrt(0.5)


def fconv_features(
    encoder: FConvEncoder, decoder: FConvDecoder, source: Tensor, tokens: Tensor, keeps_padding: bool = False
) -> States:
    """What the output layer, `decoder.fc3`, reads."""
    for module in (*encoder.modules(), *decoder.modules()):
        for weight_norm in module._forward_pre_hooks.values():
            weight_norm(module, ())
    encoded, packing = _encode(encoder, source, keeps_padding), Packing.of(tokens, keeps_padding)
    embedded = _embed(decoder, tokens, packing)
    outputs, windows = [_project(embedded, decoder.fc1)], _Windows(packing, tokens.device, is_causal=True)
    layers = zip(decoder.projections, decoder.convolutions, decoder.attention, decoder.residuals, strict=True)
    for projection, convolution, attention, skip in layers:
        hidden = windows.convolve(convolution, _drop(decoder, outputs[-1]))
        if attention is not None:
            hidden = _attend(attention, hidden, embedded, packing, encoded)
        outputs.append(with_residual(hidden, outputs, skip, projection, _project))
    return States(_drop(decoder, _project(outputs[-1], decoder.fc2)), packing)


def _encode(encoder: FConvEncoder, tokens: Tensor, keeps_padding: bool) -> Keys:
    packing = Packing.of(tokens, keeps_padding)
    embedded = _embed(encoder, tokens, packing)
    outputs, windows = [_project(embedded, encoder.fc1)], _Windows(packing, tokens.device, is_causal=False)
    for projection, convolution, skip in zip(encoder.projections, encoder.convolutions, encoder.residuals, strict=True):
        hidden = windows.convolve(convolution, _drop(encoder, outputs[-1]))
        outputs.append(with_residual(hidden, outputs, skip, projection, _project))
    keys = GradMultiply.apply(_project(outputs[-1], encoder.fc2), 1 / (2 * encoder.num_attention_layers))
    lengths = tokens.ne(encoder.padding_idx).sum(1).to(embedded.dtype)
    values = packing.pad(keys + embedded) * (lengths.sqrt() * ROOT_HALF)[:, None, None]
    keys = packing.pad(keys.to(embedded.dtype))
    return Keys(keys[:, None], values[:, None], packing.attention_bias(keys))


class _Windows:
    """Gathers each row's neighbours. Beyond its sentence lies a row of zeros."""

    def __init__(self, packing: Packing, device: torch.device, is_causal: bool) -> None:
        self.packing, self.is_causal = packing, is_causal
        self.zeros = packing.batch * packing.time if packing.index is None else len(packing.index)
        self.rows = packing.pad(torch.arange(self.zeros, device=device)[:, None])[:, :, 0]  # (batch, time)
        if packing.is_real is not None:
            self.rows = self.rows.masked_fill(~packing.is_real, self.zeros)

    def convolve(self, convolution: ConvTBC, rows: Tensor) -> Tensor:
        (size,) = convolution.kernel_size
        margins = (size - 1, 0) if self.is_causal else ((size - 1) // 2, size // 2)
        neighbours = self.packing.pack(F.pad(self.rows, margins, value=self.zeros).unfold(1, size, 1))
        windows = F.pad(rows, (0, 0, 0, 1)).index_select(0, neighbours.flatten()).view(len(rows), -1)
        return F.glu(linear(windows, convolution.weight.flatten(0, 1).T, convolution.bias), dim=1)


def _attend(attention: AttentionLayer, hidden: Tensor, embedded: Tensor, packing: Packing, source: Keys) -> Tensor:
    queries = packing.pad(_project(hidden, attention.in_projection) + embedded)[:, None]
    read = attention_over(queries, source, scale=ROOT_HALF)
    return _project(packing.pack(read[:, 0]), attention.out_projection).add_(hidden).mul_(ROOT_HALF)


def with_residual(
    hidden: Tensor,
    outputs: list[Tensor],
    skip: int,
    projection: nn.Linear | None,
    project: Callable[[Tensor, nn.Linear], Tensor],
) -> Tensor:
    if not skip:
        return hidden
    return (hidden + (outputs[-skip] if projection is None else project(outputs[-skip], projection))).mul_(ROOT_HALF)


def _embed(stack: FConvEncoder | FConvDecoder, tokens: Tensor, packing: Packing) -> Tensor:
    return _drop(stack, stack.embed_tokens(packing.pack(tokens)) + packing.pack(stack.embed_positions(tokens)))


def _project(rows: Tensor, layer: nn.Linear) -> Tensor:
    return linear(rows, layer.weight, layer.bias)


def _drop(stack: FConvEncoder | FConvDecoder, rows: Tensor) -> Tensor:
    return dropout(rows, stack.dropout_module.p, stack.dropout_module.training)
