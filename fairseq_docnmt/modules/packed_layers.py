"""fairseq's Transformer, computed from its own modules' weights on packed rows with fused attention.

Training, scoring and beam search all run this. The modules' own `forward` stays the reference that tests compare with.
`allow_lists.PACKED` lists the parts that are computed here.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch.nn.functional as F
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase
from fairseq.modules import FairseqDropout, MultiheadAttention
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import Tensor, nn

from fairseq_docnmt.data.batches import EVERY_SENTENCE
from fairseq_docnmt.modules.attention import attention_over
from fairseq_docnmt.modules.packing import Encoded, Keys, Packing, States, aligned, dropout
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.modules.t5_attention import relative_bias_of

SelfKeys = Callable[[int, Tensor, Tensor], Keys]
"""Takes a layer's number and its new keys and values. Returns all that its self-attention reads, cache included."""

Layer: TypeAlias = TransformerEncoderLayerBase | TransformerDecoderLayerBase
Stack: TypeAlias = TransformerEncoderBase | TransformerDecoderBase
Memories: TypeAlias = list[tuple[Keys | None, Keys]]
"""For each decoder layer, the keys of the context (None without one) and of the source."""
_HIDDEN = -1e4
"""Finite, so that a row of padding never has all its keys hidden, and small enough for float16."""


def causal_keys(decoder: TransformerDecoderBase, time: int) -> SelfKeys:
    """Self-attention in which each token reads itself and those before it."""
    bias = None
    if relative := relative_bias_of(decoder):
        by_distance = relative.between(time, time)
        bias = aligned((by_distance + by_distance.new_full((time, time), -math.inf).triu(1))[None].contiguous())
    return lambda layer, keys, values: Keys(keys, values, bias, is_causal=bias is None)


def within_sentences(memories: Memories, source_sentences: Tensor, target_sentences: Tensor) -> Memories:
    """Cross-attention in which each target place reads the framing and its own source sentence alone."""
    _, source = memories[0]
    of_keys, of_queries = source_sentences[:, None, None], target_sentences[:, None, :, None]
    is_hidden = (of_keys != of_queries) & (of_keys != EVERY_SENTENCE)  # (batch, 1, target time, source time)
    bias = is_hidden.to(source.keys.dtype) * _HIDDEN
    bias = aligned(bias if source.bias is None else bias + source.bias)
    return [(context, keys._replace(bias=bias)) for context, keys in memories]


class PackedLayers:
    def __init__(self, project: Projections | None = None, keeps_padding: bool = False) -> None:
        self.project, self.keeps_padding = project or Projections(), keeps_padding

    def encode(
        self,
        encoder: TransformerEncoderBase,
        src_tokens: Tensor,
        source_sentences: Tensor | None = None,
        **context: Tensor,
    ) -> Encoded:
        """Run an encoder. One that differs from fairseq's gives its own steps, in a method `encode_packed`."""
        if hasattr(encoder, "encode_packed"):
            return encoder.encode_packed(self, src_tokens, **context)._replace(sentences=source_sentences)
        return Encoded(self.run_encoder(encoder, self.embed(encoder, src_tokens)), sentences=source_sentences)

    def embed(self, stack: Stack, tokens: Tensor) -> States:
        packing = Packing.of(tokens, self.keeps_padding)
        positions = None if stack.embed_positions is None else packing.pack(stack.embed_positions(tokens))
        return States(self.embed_rows(stack, packing.pack(tokens), positions), packing)

    def embed_rows(self, stack: Stack, tokens: Tensor, positions: Tensor | None) -> Tensor:
        rows = stack.embed_scale * stack.embed_tokens(tokens)
        if getattr(stack, "project_in_dim", None) is not None:
            rows = self.project(rows, stack.project_in_dim)
        rows = rows if positions is None else rows + positions
        return self.drop(stack.dropout_module, stack.layernorm_embedding(rows) if stack.layernorm_embedding else rows)

    def run_encoder(self, encoder: TransformerEncoderBase, embedded: States, context: States | None = None) -> States:
        rows, packing = embedded
        bias = packing.attention_bias(rows)
        if relative := relative_bias_of(encoder):
            by_distance = relative.between(packing.time, packing.time)[None].contiguous()
            bias = aligned(by_distance if bias is None else by_distance + bias)
        for layer in encoder.layers:
            context_keys = self.keys(layer.context.attention, context) if context else None
            rows = self._layer(layer, rows, packing, partial(Keys, bias=bias), context_keys, None)
        return States(encoder.layer_norm(rows) if encoder.layer_norm else rows, packing)

    def memories(self, decoder: TransformerDecoderBase, encoded: Encoded) -> Memories:
        source, context, _ = encoded
        memories = []
        for layer in decoder.layers:
            of_context = self.keys(layer.context.attention, context) if context and hasattr(layer, "context") else None
            memories.append((of_context, self.keys(layer.encoder_attn, source)))
        return memories

    def run_decoder(
        self,
        decoder: TransformerDecoderBase,
        embedded: States,
        memories: Memories,
        self_keys: SelfKeys | None = None,
    ) -> Tensor:
        """Run the decoder's layers. Returns (tokens, width) features for the output layer.

        Without `self_keys`, each token attends to those before it, so padding must be on the right.
        """
        rows, packing = embedded
        self_keys = self_keys or causal_keys(decoder, packing.time)
        for number, (layer, memory) in enumerate(zip(decoder.layers, memories, strict=True)):
            own = partial(self_keys, number)
            rows = self._layer(layer, rows, packing, own, *memory)
        rows = decoder.layer_norm(rows) if decoder.layer_norm else rows
        return self.project(rows, decoder.project_out_dim) if decoder.project_out_dim else rows

    def decode(
        self, decoder: TransformerDecoderBase, tokens: Tensor, encoded: Encoded, sentences: Tensor | None = None
    ) -> States:
        """In a window, `sentences` marks each place of `tokens`."""
        embedded, memories = self.embed(decoder, tokens), self.memories(decoder, encoded)
        if sentences is not None and encoded.sentences is not None:
            memories = within_sentences(memories, encoded.sentences, sentences)
        return States(self.run_decoder(decoder, embedded, memories), embedded.packing)

    def keys(self, attention: MultiheadAttention, states: States) -> Keys:
        projected = self.project(states.rows, attention.k_proj, attention.v_proj)
        keys, values = states.packing.heads(projected, 2, attention.num_heads)
        return Keys(keys, values, states.packing.attention_bias(projected))

    def attend(self, attention: MultiheadAttention, packing: Packing, keys: Keys, rows: Tensor) -> Tensor:
        (queries,) = packing.heads(self.project(rows, attention.q_proj), 1, attention.num_heads)
        return self._read(attention, packing, queries, keys)

    @staticmethod
    def drop(module: FairseqDropout, rows: Tensor) -> Tensor:
        return dropout(rows, module.p, module.training)

    def _layer(
        self,
        layer: Layer,
        rows: Tensor,
        packing: Packing,
        own_keys: Callable[[Tensor, Tensor], Keys],
        context: Keys | None,
        source: Keys | None,
    ) -> Tensor:
        def residual(norm: nn.Module, function: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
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
            if layer.activation_fn is F.relu:
                return self.project.after_relu(self.drop(layer.activation_dropout_module, inner.relu_()), layer.fc2)
            return self.project(self.drop(layer.activation_dropout_module, layer.activation_fn(inner)), layer.fc2)

        rows = residual(layer.self_attn_layer_norm, self_attention, rows)
        if context:
            rows = layer.context.gate(rows, partial(self.attend, layer.context.attention, packing, context))
        if source:
            attend_to_source = partial(self.attend, layer.encoder_attn, packing, source)
            rows = residual(layer.encoder_attn_layer_norm, attend_to_source, rows)
        return residual(layer.final_layer_norm, feed_forward, rows)

    def _read(self, attention: MultiheadAttention, packing: Packing, queries: Tensor, keys: Keys) -> Tensor:
        probability = attention.dropout_module.p if attention.training else 0.0
        return self.project(self._attended_rows(packing, queries, keys, probability), attention.out_proj)

    def _attended_rows(self, packing: Packing, queries: Tensor, keys: Keys, probability: float) -> Tensor:
        return packing.pack(attention_over(queries, keys, probability).transpose(1, 2).flatten(2))
