"""Explicit contextual integration (Zhang et al. 2020, section 4.6)."""

from argparse import Namespace
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from fairseq.models.transformer import TransformerConfig, TransformerEncoderBase

from fairseq_docnmt.models.document_model import SIDES, NeighbourEncoderTransformer, require_context
from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.modules.allow_lists import packed
from fairseq_docnmt.modules.gated_context import Memory, attend, silent_attention
from fairseq_docnmt.modules.neighbour_encoders import FROM_SENTENCE_ENCODER, add_neighbour_encoders
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Encoded, States
from fairseq_docnmt.specification.context import ContextUse


@packed("prev_encoder", "next_encoder", "neighbour_attention")
class NeighbourAttendingEncoder(TransformerEncoderBase):
    def __init__(self, config: TransformerConfig, dictionary: Dictionary, embed_tokens: torch.nn.Embedding) -> None:
        super().__init__(config, dictionary, embed_tokens)
        self.sides = SIDES[config.context_sides]
        add_neighbour_encoders(self, config, self.sides)
        width, heads = config.encoder.embed_dim, config.encoder.attention_heads
        attentions = {side: silent_attention(width, width, heads, config.attention_dropout) for side in self.sides}
        self.neighbour_attention = torch.nn.ModuleDict(attentions)

    def forward(
        self, src_tokens: torch.Tensor, src_lengths: torch.Tensor | None = None, **context: torch.Tensor
    ) -> dict[str, Any]:
        encoder_out = super().forward(src_tokens)
        current = hidden = encoder_out["encoder_out"][0]  # (time, batch, width)
        for side in self.sides:
            encoded = self.get_submodule(f"{side}_encoder")(require_context(context.get(f"{side}_tokens")))
            neighbour = Memory(encoded["encoder_out"][0], encoded["encoder_padding_mask"][0])
            hidden = hidden + self.dropout_module(attend(self.neighbour_attention[side], current, neighbour))
        return {**encoder_out, "encoder_out": [hidden]}

    def encode_packed(self, layers: PackedLayers, src_tokens: torch.Tensor, **context: torch.Tensor) -> Encoded:
        current, packing = layers.run_encoder(self, layers.embed(self, src_tokens))
        rows = current
        for side, attention in self.neighbour_attention.items():
            neighbour = layers.encode(self.get_submodule(f"{side}_encoder"), context[f"{side}_tokens"]).source
            attended = layers.attend(attention, packing, layers.keys(attention, neighbour), current)
            rows = rows + self.dropout_module(attended)
        return Encoded(States(rows, packing))


@register_model("explicit_context_transformer")
class ExplicitContextTransformer(NeighbourEncoderTransformer):
    """The encoded sentence, as query, attends to the encoded previous and next sentence; the results are added to it."""

    encoder_class = NeighbourAttendingEncoder
    parent_stand_ins = FROM_SENTENCE_ENCODER

    @classmethod
    def context_of(cls, args: Namespace) -> ContextUse:
        return ContextUse(reads=SIDES[args.context_sides])


register_sizes("explicit_context_transformer", context_sides="both", share_context_encoder=False)
