"""Transformer layers that attend to a document's context through a gate (Zhang et al. 2018)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from fairseq.models.transformer.transformer_config import EncDecBaseConfig, TransformerConfig
from fairseq.modules import LayerNorm, MultiheadAttention
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import Tensor, nn

from fairseq_docnmt.modules.allow_lists import packed
from fairseq_docnmt.modules.packed_layers import Layer

_OPEN_GATE = 4.0


class Memory(NamedTuple):
    states: Tensor
    """(time, batch, width)"""
    padding_mask: Tensor
    """(batch, time)"""


def attend(
    attention: MultiheadAttention, query: Tensor, memory: Memory, incremental_state: dict | None = None
) -> Tensor:
    states, padding_mask = memory
    return attention(query, states, states, padding_mask, incremental_state, need_weights=False, static_kv=True)[0]


def silent_attention(width: int, memory_width: int, heads: int, dropout: float) -> MultiheadAttention:
    """Attention whose output starts at zero, so that adding it leaves a trained parent's translations as they were."""
    attention = MultiheadAttention(width, heads, memory_width, memory_width, dropout, encoder_decoder_attention=True)
    nn.init.zeros_(attention.out_proj.weight)
    return attention


@packed("attention", "layer_norm", "dropout", "input_gate", "context_gate")
class GatedContext(nn.Module):
    """With input h and attention output c: g = sigmoid(A h + B c), and the output is g h + (1 - g) c."""

    def __init__(self, config: TransformerConfig, stack: EncDecBaseConfig) -> None:
        super().__init__()
        width = stack.embed_dim
        context_width = config.encoder.embed_dim
        self.attention = silent_attention(width, context_width, stack.attention_heads, config.attention_dropout)
        self.layer_norm, self.normalize_before = LayerNorm(width), stack.normalize_before
        self.dropout = nn.Dropout(config.dropout)
        self.input_gate, self.context_gate = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        # Random gates would halve the parent's signal in every layer.
        nn.init.zeros_(self.input_gate.weight)
        nn.init.zeros_(self.context_gate.weight)
        nn.init.constant_(self.input_gate.bias, _OPEN_GATE)

    def forward(self, hidden: Tensor, context: Memory, incremental_state: dict | None = None) -> Tensor:
        return self.gate(hidden, lambda query: attend(self.attention, query, context, incremental_state))

    def gate(self, hidden: Tensor, attention: Callable[[Tensor], Tensor]) -> Tensor:
        attended = self.dropout(attention(self.layer_norm(hidden) if self.normalize_before else hidden))
        gate = torch.sigmoid(self.input_gate(hidden) + self.context_gate(attended))
        mixed = gate * hidden + (1 - gate) * attended
        return mixed if self.normalize_before else self.layer_norm(mixed)


def _residual(layer: Layer, norm: nn.Module, hidden: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    if layer.normalize_before:
        return hidden + layer.dropout_module(function(norm(hidden)))
    return norm(hidden + layer.dropout_module(function(hidden)))


def _feed_forward(layer: Layer, hidden: Tensor) -> Tensor:
    def function(normed: Tensor) -> Tensor:
        return layer.fc2(layer.activation_dropout_module(layer.activation_fn(layer.fc1(normed))))

    return _residual(layer, layer.final_layer_norm, hidden, function)


@packed("context")
class ContextEncoderLayer(TransformerEncoderLayerBase):
    """fairseq's layers have no hook after self-attention, so these two chain their sublayers themselves."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.context = GatedContext(config, config.encoder)

    def forward(self, hidden: Tensor, padding_mask: Tensor, context: Memory) -> Tensor:
        def self_attention(x: Tensor) -> Tensor:
            return self.self_attn(x, x, x, padding_mask, need_weights=False)[0]

        hidden = _residual(self, self.self_attn_layer_norm, hidden, self_attention)
        return _feed_forward(self, self.context(hidden, context))


@packed("context")
class ContextDecoderLayer(TransformerDecoderLayerBase):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.context = GatedContext(config, config.decoder)

    def forward(
        self,
        hidden: Tensor,
        memories: tuple[Tensor, Memory],
        source_padding_mask: Tensor,
        incremental_state: dict | None = None,
        self_attn_mask: Tensor | None = None,
        self_attn_padding_mask: Tensor | None = None,
        **unused: object,
    ) -> tuple[Tensor, Tensor, None]:
        source, context = memories
        alignment: list[Tensor] = []

        def self_attention(x: Tensor) -> Tensor:
            x, _ = self.self_attn(x, x, x, self_attn_padding_mask, incremental_state, False, attn_mask=self_attn_mask)
            return x

        def source_attention(x: Tensor) -> Tensor:
            output, weights = self.encoder_attn(
                x, source, source, source_padding_mask, incremental_state, static_kv=True, need_head_weights=True
            )
            alignment.append(weights)
            return output

        hidden = _residual(self, self.self_attn_layer_norm, hidden, self_attention)
        hidden = self.context(hidden, context, incremental_state)
        hidden = _residual(self, self.encoder_attn_layer_norm, hidden, source_attention)
        return _feed_forward(self, hidden), alignment[0], None
