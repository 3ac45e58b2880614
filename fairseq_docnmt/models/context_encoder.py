"""Fine-tuning with the pre-trained encoders (Zhang et al. 2020, section 3.2)."""

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from fairseq.models.transformer import TransformerConfig, TransformerEncoderBase

from fairseq_docnmt.models.document_model import SIDES, NeighbourEncoderTransformer
from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.modules.allow_lists import packed
from fairseq_docnmt.modules.neighbour_encoders import add_neighbour_encoders
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Encoded, States


@packed("prev_encoder", "next_encoder")
class SummingEncoder(TransformerEncoderBase):
    def __init__(self, config: TransformerConfig, dictionary: Dictionary, embed_tokens: torch.nn.Embedding) -> None:
        super().__init__(config, dictionary, embed_tokens)
        self.sides = SIDES[config.context_sides]
        add_neighbour_encoders(self, config, self.sides)

    def forward_embedding(
        self, src_tokens: torch.Tensor, token_embedding: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        hidden, embedding = super().forward_embedding(src_tokens, token_embedding)
        for side in self.sides:
            encoded = self.get_submodule(f"{side}_encoder")(src_tokens)["encoder_out"][0]
            hidden = hidden + encoded.transpose(0, 1)  # (time, batch, width) to (batch, time, width)
        return hidden, embedding

    def encode_packed(self, layers: PackedLayers, src_tokens: torch.Tensor) -> Encoded:
        rows, packing = layers.embed(self, src_tokens)
        for side in self.sides:
            rows = rows + layers.encode(self.get_submodule(f"{side}_encoder"), src_tokens).source.rows
        return Encoded(layers.run_encoder(self, States(rows, packing)))


@register_model("context_encoder_transformer")
class ContextEncoderTransformer(NeighbourEncoderTransformer):
    """encoder input = input embedding + pre-encoder output + next-encoder output (equation 3).

    The sum is position by position, so all three encoders read the current sentence, and no boundaries are needed.
    """

    encoder_class = SummingEncoder


register_sizes("context_encoder_transformer", context_sides="both", share_context_encoder=False)
