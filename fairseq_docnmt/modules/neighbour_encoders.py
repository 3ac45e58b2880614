"""The pre-encoder and next-encoder of Zhang et al. (2020)."""

from fairseq.models.transformer import TransformerConfig, TransformerEncoderBase
from torch import nn

FROM_SENTENCE_ENCODER = {"encoder.prev_encoder.": "encoder.", "encoder.next_encoder.": "encoder."}
"""A model's `parent_stand_ins`, for both neighbours' encoders to start from a sentence model's encoder."""


def add_neighbour_encoders(owner: nn.Module, config: TransformerConfig, sides: tuple[str, ...]) -> None:
    """Give `owner` a `prev_encoder` and a `next_encoder`, as far as `sides` asks, on its own embedding."""
    encoder = None
    for side in sides:
        if encoder is None or not config.share_context_encoder:
            encoder = TransformerEncoderBase(config, owner.dictionary, owner.embed_tokens)
        owner.add_module(f"{side}_encoder", encoder)
