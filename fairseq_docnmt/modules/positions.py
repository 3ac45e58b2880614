"""Positions for concatenated sentences, counted from the start of the current one."""

import math

import torch
from fairseq.modules import SinusoidalPositionalEmbedding
from torch import Tensor


class AnchoredPositions(SinusoidalPositionalEmbedding):
    """The current sentence keeps the positions that it has without context, and its context lies before them.

    A sentence model aligns source and target largely by position. Counted from the start of the context, the two
    current sentences would begin at unrelated places, which fine-tuning takes long to unlearn.
    """

    def __init__(self, stock: SinusoidalPositionalEmbedding, break_id: int, framing: int) -> None:
        """`framing` is the number of tokens that precede a sentence without context."""
        super().__init__(stock.embedding_dim, stock.padding_idx, len(stock.weights))
        self.break_id, self.framing = break_id, framing

    def forward(self, input: Tensor, incremental_state: dict | None = None, **unused: object) -> Tensor:
        if incremental_state is not None:  # Never with earlier output; see StockStepper.
            return super().forward(input, incremental_state)
        is_real = input.ne(self.padding_idx)
        counts = is_real.cumsum(1)  # (batch, time), from 1
        last_break = (counts * input.eq(self.break_id)).amax(1, keepdim=True)
        positions = counts + self.padding_idx - (last_break - self.framing).clamp(min=0)
        half = self.embedding_dim // 2
        rates = torch.exp(torch.arange(half, device=input.device) * -(math.log(10_000) / (half - 1)))
        angles = positions[:, :, None] * rates
        table = torch.cat([angles.sin(), angles.cos(), angles[:, :, : self.embedding_dim % 2] * 0], dim=2)
        return (table * is_real[:, :, None]).to(self.weights.dtype)
