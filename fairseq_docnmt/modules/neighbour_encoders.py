"""The pre-encoder and next-encoder of Zhang et al. (2020)."""

from typing import Any

from fairseq.models.transformer import TransformerEncoderBase
from torch import nn

FROM_SENTENCE_ENCODER = {"encoder.prev_encoder.": "encoder.", "encoder.next_encoder.": "encoder."}
"""`parent_stand_ins` that start both from a sentence model's encoder."""


def add_neighbour_encoders(owner: nn.Module, config: Any, sides: tuple[str, ...]) -> None:
    """Give `owner` a `prev_encoder` and a `next_encoder`, as far as `sides` asks, on its own embedding."""
    encoder = None
    for side in sides:
        if encoder is None or not config.share_context_encoder:
            encoder = TransformerEncoderBase(config, owner.dictionary, owner.embed_tokens)
        owner.add_module(f"{side}_encoder", encoder)
