"""The two ways to put earlier sentences before the current one: which of them fit, and how they are joined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.specification.context import SOURCE, TokenBudget

_GROWTH, _SLACK = 1.5, 5
"""A window leaves room for a translation of this many times the source's tokens, and a few more."""

Size = Any
"""A number of tokens: an int for one example, or an array for many. The rules for length take both."""
Sizes = Sequence[Size]
"""The size of the current sentence, and then of each earlier one, nearest first. A missing sentence has size 0."""


class Kept(NamedTuple):
    """The earlier sentences that go before the current one."""

    sentences: Size
    tokens: Size


@dataclass(frozen=True)
class Concatenation:
    """Each earlier sentence ends in a break symbol, and the decoder learns to write earlier output too."""

    source_sentences: int
    target_sentences: int
    source_break: int
    target_break: int

    def fit(self, sources: Sizes, targets: Sizes, budget: TokenBudget) -> tuple[Kept, Kept]:
        """Return what goes before the source, and before the target. The oldest sentences are dropped first."""
        # Earlier output takes at most half of the positions, since the length of what follows may be unknown.
        target_room = np.minimum(budget.output // 2, budget.output - targets[0])
        before_source = _nearest_that_fit(sources[1 : 1 + self.source_sentences], budget.source - sources[0])
        return before_source, _nearest_that_fit(targets[1 : 1 + self.target_sentences], target_room)

    def separator(self, side: str) -> list[int]:
        return [self.source_break if side == SOURCE else self.target_break]

    def targets_for(self, earlier_output: np.ndarray) -> np.ndarray:
        return earlier_output


@dataclass(frozen=True)
class Window:
    """Whole earlier pairs run on as plain text, and the decoder only reads earlier output."""

    pairs: int

    def fit(self, sources: Sizes, targets: Sizes, budget: TokenBudget) -> tuple[Kept, Kept]:
        """The source decides what is left to write, so that scoring and decoding keep the same pairs."""
        source_room = budget.source - sources[0]
        target_room = np.minimum(budget.output - _GROWTH * sources[0] - _SLACK, budget.target - targets[0])
        pairs = source_tokens = target_tokens = 0
        fits: Size = True
        for source, target in zip(sources[1 : 1 + self.pairs], targets[1:], strict=False):
            source, target = source - 1, target - 1  # Each loses its EOS.
            fits = fits & (source > 0) & (target > 0)
            fits = fits & (source_tokens + source <= source_room) & (target_tokens + target <= target_room)
            pairs = pairs + fits
            source_tokens, target_tokens = source_tokens + fits * source, target_tokens + fits * target
        return Kept(pairs, source_tokens), Kept(pairs, target_tokens)

    def separator(self, side: str) -> list[int]:
        return []

    def targets_for(self, earlier_output: np.ndarray) -> np.ndarray:
        return np.full_like(earlier_output, PAD)


def _nearest_that_fit(sizes: Sizes, room: Size) -> Kept:
    sentences = tokens = so_far = 0
    for size in sizes:
        so_far = so_far + size
        fits = (size > 0) & (so_far <= room)
        sentences, tokens = sentences + fits, tokens + fits * size
    return Kept(sentences, tokens)
