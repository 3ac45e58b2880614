"""Sinusoidal positions other than fairseq's: Marian's, and those of concatenated sentences."""

import math

import torch
from fairseq.modules import SinusoidalPositionalEmbedding
from torch import Tensor


class MarianPositions(SinusoidalPositionalEmbedding):
    """They start from 0, where fairseq's start from 2, and their wavelengths are spaced a little differently."""

    def __init__(self, stock: SinusoidalPositionalEmbedding) -> None:
        super().__init__(stock.embedding_dim, stock.padding_idx, len(stock.weights))
        self.weights = _sinusoids(torch.arange(len(stock.weights)) - self.padding_idx - 1, self.embedding_dim, True)
        self.weights[self.padding_idx] = 0
        self.max_positions = len(self.weights) - self.padding_idx - 1  # Beyond its table, fairseq would use its own.


class AnchoredPositions(SinusoidalPositionalEmbedding):
    """The current sentence keeps the positions that it has without context, and its context lies before them.

    A sentence model aligns source and target largely by position. Counted from the start of the context, the two
    current sentences would begin at unrelated places, which fine-tuning takes long to unlearn.
    """

    def __init__(self, stock: SinusoidalPositionalEmbedding, break_id: int, framing: int) -> None:
        """`framing` is the number of tokens that precede a sentence without context."""
        super().__init__(stock.embedding_dim, stock.padding_idx, len(stock.weights))
        self.weights, self.is_marian = stock.weights, isinstance(stock, MarianPositions)
        self.break_id, self.framing = break_id, framing

    def forward(self, input: Tensor, incremental_state: dict | None = None, **unused: object) -> Tensor:
        if incremental_state is not None:  # Never with earlier output; see StockStepper.
            return super().forward(input, incremental_state)
        is_real = input.ne(self.padding_idx)
        counts = is_real.cumsum(1)  # (batch, time), from 1
        last_break = (counts * input.eq(self.break_id)).amax(1, keepdim=True)
        first = 0 if self.is_marian else self.padding_idx + 1
        positions = first + counts - 1 - (last_break - self.framing).clamp(min=0)
        return (_sinusoids(positions, self.embedding_dim, self.is_marian) * is_real[:, :, None]).to(self.weights.dtype)


def _sinusoids(positions: Tensor, width: int, is_marian: bool) -> Tensor:
    half = width // 2
    decay = math.log(10_000) / (half if is_marian else half - 1)
    rates = torch.exp(torch.arange(half, device=positions.device) * -decay)
    angles = positions[..., None] * rates
    return torch.cat([angles.sin(), angles.cos(), angles[..., : width % 2] * 0], dim=-1)
