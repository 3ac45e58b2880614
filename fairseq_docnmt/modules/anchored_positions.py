"""Positions for concatenated sentences, counted from the start of the current one."""

import math
from typing import Any

import torch
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase
from fairseq.modules import SinusoidalPositionalEmbedding
from torch import Tensor


class AnchoredPositions(SinusoidalPositionalEmbedding):
    """The current sentence keeps the positions that it has without context, and its context lies before zero.

    A sentence model aligns source and target largely by position. Counted from the start of the context, the two
    current sentences would begin at unrelated places, which fine-tuning takes long to unlearn.
    """

    def __init__(self, stock: SinusoidalPositionalEmbedding, break_id: int, after_break: int) -> None:
        """The first position is `after_break` tokens behind the last break."""
        super().__init__(stock.embedding_dim, stock.padding_idx, len(stock.weights))
        self.break_id, self.after_break = break_id, after_break

    def forward(self, input: Tensor, incremental_state: Any = None, **unused: Any) -> Tensor:
        if incremental_state is not None:  # Never with earlier output; see StockStepper.
            return super().forward(input, incremental_state)
        is_real = input.ne(self.padding_idx)
        counts = is_real.cumsum(1)  # (batch, time), from 1
        last_break = (counts * input.eq(self.break_id)).amax(1, keepdim=True)
        positions = counts + self.padding_idx - (last_break - 1 + self.after_break).clamp(min=0)
        half = self.embedding_dim // 2
        rates = torch.exp(torch.arange(half, device=input.device) * -(math.log(10_000) / (half - 1)))
        angles = positions[:, :, None] * rates
        table = torch.cat([angles.sin(), angles.cos(), angles[:, :, : self.embedding_dim % 2] * 0], dim=2)
        return (table * is_real[:, :, None]).to(self.weights.dtype)


def anchor_positions(model: Any, source_break: int | None, target_break: int | None) -> None:
    """For each side that concatenates. Learned positions have no rows before zero, and stay as they are."""
    stacks = [(part, source_break, 1) for part in model.modules() if isinstance(part, TransformerEncoderBase)]
    if isinstance(getattr(model, "decoder", None), TransformerDecoderBase):
        stacks.append((model.decoder, target_break, 0))  # Its input is shifted, so the break stands where EOS would.
    for stack, break_id, after_break in stacks:
        if break_id is not None and type(stack.embed_positions) is SinusoidalPositionalEmbedding:
            stack.embed_positions = AnchoredPositions(stack.embed_positions, break_id, after_break)
