"""Giving a Transformer that fairseq has built the parts for which fairseq has no flags."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase
from torch import Tensor, nn

from fairseq_docnmt.modules.packed_layers import Layer, Stack
from fairseq_docnmt.modules.positions import MarianPositions
from fairseq_docnmt.modules.t5_attention import RelativeBias, T5Attention
from fairseq_docnmt.specification.parts import Parts

# fairseq's swish is a class where a function belongs, and its gelu_accurate is five operations.
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "swish": F.silu,
    "gelu_accurate": partial(F.gelu, approximate="tanh"),
}
_NORMS = ("layer_norm", "self_attn_layer_norm", "encoder_attn_layer_norm", "final_layer_norm")


def refit(model: nn.Module, parts: Parts, heads: int) -> None:
    """Every encoder and decoder in the model gets them, those of neighbours too."""
    for stack in [
        part for part in model.modules() if isinstance(part, TransformerEncoderBase | TransformerDecoderBase)
    ]:
        is_encoder = isinstance(stack, TransformerEncoderBase)
        positions = parts.encoder_positions if is_encoder else parts.decoder_positions
        if positions == "marian":
            stack.embed_positions = MarianPositions(stack.embed_positions)
        relative_bias = None
        if positions == "relative":
            relative_bias = RelativeBias(heads, parts.relative_buckets, parts.relative_distance, is_encoder)
        for layer in stack.layers:
            if parts.head_width:
                layer.self_attn = T5Attention(layer.self_attn, heads, parts.head_width, relative_bias)
            if parts.head_width and not is_encoder:
                layer.encoder_attn = T5Attention(layer.encoder_attn, heads, parts.head_width, None)
            _refit_feed_forward(layer, parts)
        for owner in (stack, *stack.layers) if parts.rms_epsilon else ():
            for name in filter(lambda name: getattr(owner, name, None), _NORMS):  # noqa: B023
                setattr(owner, name, nn.RMSNorm(getattr(owner, name).normalized_shape, parts.rms_epsilon))
        if not is_encoder:
            _refit_output(stack, parts)


def _refit_feed_forward(layer: Layer, parts: Parts) -> None:
    layer.activation_fn = _ACTIVATIONS.get(parts.activation, layer.activation_fn)
    if parts.gated:
        layer.activation_fn = partial(_gated, layer.activation_fn)
        layer.fc1 = nn.Linear(layer.fc1.in_features, 2 * layer.fc1.out_features)
    if not parts.biases:
        layer.fc1.bias = layer.fc2.bias = None


def _gated(activation: Callable[[Tensor], Tensor], inner: Tensor) -> Tensor:
    gate, value = inner.chunk(2, dim=-1)
    return activation(gate) * value


def _refit_output(decoder: Stack, parts: Parts) -> None:
    layer = decoder.output_projection
    if parts.tying == "inputs":
        layer.weight, decoder.share_input_output_embed = nn.Parameter(layer.weight.detach().clone()), False
    if parts.output_bias:
        layer.bias = nn.Parameter(torch.zeros(layer.out_features), requires_grad=False)
