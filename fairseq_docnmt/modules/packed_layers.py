"""fairseq's Transformer, computed from its own modules' weights on packed rows with fused attention.

Training, scoring and beam search all run this. The modules' own `forward` stays the reference that tests compare with.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch.nn.functional as F
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase, TransformerModelBase
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import Tensor

from fairseq_docnmt.modules.packing import Encoded, Keys, Packing, States, dropout
from fairseq_docnmt.modules.projections import Projections

SelfKeys = Callable[[int, Tensor, Tensor], Keys]
"""A layer's number and its new keys and values, to everything that its self-attention reads."""

_STOCK_PARTS = (
    TransformerEncoderBase,
    TransformerDecoderBase,
    TransformerEncoderLayerBase,
    TransformerDecoderLayerBase,
)
_EXTRAS = ("attn_ln", "c_attn", "ffn_layernorm", "w_resid")


def can_pack(model: Any) -> bool:
    """Whether the model has only the parts that are computed here."""
    if not isinstance(model, TransformerModelBase):
        return False
    config, parts = model.cfg, [part for part in model.modules() if isinstance(part, _STOCK_PARTS)]
    return not (
        any(
            type(part) not in _STOCK_PARTS and not type(part).__module__.startswith("fairseq_docnmt.") for part in parts
        )
        or any(getattr(part, name, None) is not None for part in parts for name in _EXTRAS)
        or any(getattr(part, "apply_during_inference", False) for part in model.modules())
        or config.adaptive_softmax_cutoff
        or config.base_layers
        or config.cross_self_attention
        or config.no_cross_attention
        or config.quant_noise.pq
        or config.quant_noise.scalar
    )


class PackedLayers:
    def __init__(self, project: Projections | None = None, keeps_padding: bool = False) -> None:
        self.project, self.keeps_padding = project or Projections(), keeps_padding

    def encode(self, encoder: Any, src_tokens: Tensor, **context: Tensor) -> Encoded:
        """Encoders that use context say how in their own `encode_packed`."""
        if hasattr(encoder, "encode_packed"):
            return encoder.encode_packed(self, src_tokens, **context)
        return Encoded(self.run_encoder(encoder, self.embed(encoder, src_tokens)))

    def embed(self, stack: Any, tokens: Tensor) -> States:
        packing = Packing.of(tokens, self.keeps_padding)
        positions = None if stack.embed_positions is None else packing.pack(stack.embed_positions(tokens))
        return States(self.embed_rows(stack, packing.pack(tokens), positions), packing)

    def embed_rows(self, stack: Any, tokens: Tensor, positions: Tensor | None) -> Tensor:
        rows = stack.embed_scale * stack.embed_tokens(tokens)
        if getattr(stack, "project_in_dim", None) is not None:
            rows = self.project(rows, stack.project_in_dim)
        rows = rows if positions is None else rows + positions
        return self.drop(stack.dropout_module, stack.layernorm_embedding(rows) if stack.layernorm_embedding else rows)

    def run_encoder(self, encoder: Any, embedded: States, context: States | None = None) -> States:
        rows, packing = embedded
        bias = packing.attention_bias(rows)
        for layer in encoder.layers:
            context_keys = self.keys(layer.context.attention, context) if context else None
            rows = self._layer(layer, rows, packing, partial(Keys, bias=bias), context_keys, None)
        return States(encoder.layer_norm(rows) if encoder.layer_norm else rows, packing)

    def memories(self, decoder: Any, encoded: Encoded) -> list[tuple[Keys | None, Keys]]:
        """For each decoder layer, what it reads of the context and of the source."""
        source, context = encoded
        return [
            (
                self.keys(layer.context.attention, context) if context and hasattr(layer, "context") else None,
                self.keys(layer.encoder_attn, source),
            )
            for layer in decoder.layers
        ]

    def run_decoder(
        self,
        decoder: Any,
        embedded: States,
        memories: list[tuple[Keys | None, Keys]],
        self_keys: SelfKeys | None = None,
    ) -> Tensor:
        """To the input of the output layer. By default each token reads those before it, with padding on the right."""
        rows, packing = embedded
        for number, (layer, memory) in enumerate(zip(decoder.layers, memories, strict=True)):
            own = partial(self_keys, number) if self_keys else partial(Keys, bias=None, is_causal=True)
            rows = self._layer(layer, rows, packing, own, *memory)
        rows = decoder.layer_norm(rows) if decoder.layer_norm else rows
        return self.project(rows, decoder.project_out_dim) if decoder.project_out_dim else rows

    def decode(self, decoder: Any, tokens: Tensor, encoded: Encoded) -> States:
        embedded = self.embed(decoder, tokens)
        return States(self.run_decoder(decoder, embedded, self.memories(decoder, encoded)), embedded.packing)

    def keys(self, attention: Any, states: States) -> Keys:
        projected = self.project(states.rows, attention.k_proj, attention.v_proj)
        keys, values = states.packing.heads(projected, 2, attention.num_heads)
        return Keys(keys, values, states.packing.attention_bias(projected))

    def attend(self, attention: Any, packing: Packing, keys: Keys, rows: Tensor) -> Tensor:
        (queries,) = packing.heads(self.project(rows, attention.q_proj), 1, attention.num_heads)
        return self._read(attention, packing, queries, keys)

    @staticmethod
    def drop(module: Any, rows: Tensor) -> Tensor:
        return dropout(rows, module.p, module.training)

    def _layer(
        self,
        layer: Any,
        rows: Tensor,
        packing: Packing,
        own_keys: Callable[[Tensor, Tensor], Keys],
        context: Keys | None,
        source: Keys | None,
    ) -> Tensor:
        def residual(norm: Any, function: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
            change = function(norm(hidden) if layer.normalize_before else hidden)
            total = self.drop(layer.dropout_module, change).to(hidden.dtype).add_(hidden)
            return total if layer.normalize_before else norm(total)

        def self_attention(hidden: Tensor) -> Tensor:
            attention = layer.self_attn
            projected = self.project(hidden, attention.q_proj, attention.k_proj, attention.v_proj)
            queries, keys, values = packing.heads(projected, 3, attention.num_heads)
            return self._read(attention, packing, queries, own_keys(keys, values))

        def feed_forward(hidden: Tensor) -> Tensor:
            inner = self.project(hidden, layer.fc1)
            inner = inner.relu_() if layer.activation_fn is F.relu else layer.activation_fn(inner)
            return self.project(self.drop(layer.activation_dropout_module, inner), layer.fc2)

        rows = residual(layer.self_attn_layer_norm, self_attention, rows)
        if context:
            rows = layer.context.gate(rows, partial(self.attend, layer.context.attention, packing, context))
        if source:
            rows = residual(
                layer.encoder_attn_layer_norm, partial(self.attend, layer.encoder_attn, packing, source), rows
            )
        return residual(layer.final_layer_norm, feed_forward, rows)

    def _read(self, attention: Any, packing: Packing, queries: Tensor, keys: Keys) -> Tensor:
        probability = attention.dropout_module.p if attention.training else 0.0
        read = F.scaled_dot_product_attention(queries, keys.keys, keys.values, keys.bias, probability, keys.is_causal)
        return self.project(packing.pack(read.transpose(1, 2).flatten(2)), attention.out_proj)
