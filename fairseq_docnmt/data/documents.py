"""The document index: where each document of a split starts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class DocumentIndex:
    offsets: np.ndarray
    """The first sentence of each document, and then the number of sentences."""
    marked: np.ndarray
    """For each document, False if it is a whole file that came without boundaries."""

    @classmethod
    def without_boundaries(cls, sentences: int) -> "DocumentIndex":
        return cls(np.array([0, sentences]), np.array([False]))

    @classmethod
    def concatenate(cls, parts: list["DocumentIndex"]) -> "DocumentIndex":
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(np.concatenate([[0], np.cumsum(lengths)]), np.concatenate([part.marked for part in parts]))

    @classmethod
    def load(cls, path: Path) -> "DocumentIndex":
        with np.load(path) as arrays:
            return cls(arrays["offsets"], arrays["marked"])

    def save(self, path: Path) -> None:
        np.savez(path, offsets=self.offsets, marked=self.marked)

    def __len__(self) -> int:
        return len(self.marked)

    @property
    def has_boundaries(self) -> bool:
        return bool(self.marked.any())

    def neighbour_counts(self, *, trust_unmarked: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each sentence, how many sentences of its document come before it and after it."""
        lengths = np.diff(self.offsets)
        before = np.arange(self.offsets[-1]) - np.repeat(self.offsets[:-1], lengths)
        after = np.repeat(lengths, lengths) - before - 1
        trusted = np.repeat(self.marked | trust_unmarked, lengths)
        return (before * trusted).astype(np.int32), (after * trusted).astype(np.int32)
