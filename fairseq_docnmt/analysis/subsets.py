"""Finding the ensemble with the lowest loss, from each member's probabilities of the reference tokens."""

from itertools import combinations
from math import comb

import numpy as np

Subset = tuple[int, ...]
_EXHAUSTIVE_UP_TO = 1000
_SEARCH_WIDTH = 12
_SUBSETS_AT_ONCE = 128


class SubsetSearch:
    def __init__(self, log_probs: np.ndarray) -> None:
        """(members, tokens), in nats."""
        peak = log_probs.max(0)
        self._relative, self._offset = np.exp(log_probs - peak, dtype=np.float64), float(peak.mean(dtype=np.float64))
        self.members = range(len(log_probs))
        self._losses: dict[Subset, float] = {}

    def loss(self, subset: Subset) -> float:
        """The ensemble's cross-entropy, in nats a token."""
        return self._losses[self._ranked({subset})[0]]

    def best_of_each_size(self, max_size: int) -> list[Subset]:
        """Every subset of a size is tried where they are few. Otherwise the best of one size less are grown, and then
        members are swapped while that helps."""
        best: list[Subset] = []
        leaders: list[Subset] = []
        for size in range(1, min(max_size, len(self.members)) + 1):
            if comb(len(self.members), size) <= _EXHAUSTIVE_UP_TO:
                leaders = self._ranked(set(combinations(self.members, size)))
            else:
                leaders, previous = self._ranked(self._grown(leaders)), None
                while leaders[0] != previous:
                    previous = leaders[0]
                    leaders = self._ranked({*leaders, *self._grown(list(combinations(previous, size - 1)))})
            best.append(leaders[0])
        return best

    def _grown(self, subsets: list[Subset]) -> set[Subset]:
        return {tuple(sorted((*subset, new))) for subset in subsets for new in self.members if new not in subset}

    def _ranked(self, subsets: set[Subset]) -> list[Subset]:
        unknown = sorted(subsets - self._losses.keys())
        for start in range(0, len(unknown), _SUBSETS_AT_ONCE):
            batch = unknown[start : start + _SUBSETS_AT_ONCE]
            shares = np.array([[(member in subset) / len(subset) for member in self.members] for subset in batch])
            with np.errstate(divide="ignore"):
                losses = -np.log(shares @ self._relative).mean(1) - self._offset
            self._losses.update(zip(batch, losses.tolist(), strict=True))
        return sorted(subsets, key=lambda subset: (self._losses[subset], subset))[:_SEARCH_WIDTH]
