"""A sentence with its surroundings."""

from dataclasses import dataclass, field

import numpy as np

from fairseq_docnmt.specification.context import SOURCE, Neighbours

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Limits:
    """What the search for one sentence may not write, and what it must."""

    forbidden: tuple[Tokens, ...] = ()
    """Runs of tokens that never appear."""
    start: Tokens = ()
    """The tokens with which every hypothesis starts."""
    then_one_of: tuple[Tokens, ...] = ()
    """Runs of tokens, of which one follows the start."""

    lifted_after: int | None = None
    """After so many tokens, nothing is forbidden."""

    @property
    def bans(self) -> "Limits":
        """These limits, without what must be written."""
        return Limits(self.forbidden, lifted_after=self.lifted_after)

    def __bool__(self) -> bool:
        return bool(self.forbidden or self.start or self.then_one_of)


Gate = tuple[float, ...]
"""The weights that turn the signs of a vote into its log-odds against the model; see `search/votes.py`."""


@dataclass(frozen=True, eq=False)
class Match:
    """A pair from a memory that resembles the sentence."""

    source: np.ndarray
    target: np.ndarray


@dataclass(frozen=True, eq=False)
class Voters:
    """A sentence's matches, and a gate for each member of the ensemble."""

    matches: tuple[Match, ...]
    familiarity: float
    """From 0 to 1: how much of the sentence they have between them."""
    gates: tuple[Gate, ...] = ()


@dataclass
class Example:
    """Token ids, each sentence ended by EOS. Neighbours never come from another document."""

    source: np.ndarray
    target: np.ndarray | None = None
    source_before: list[np.ndarray] = field(default_factory=list)
    """Oldest first."""
    source_after: np.ndarray | None = None
    target_before: list[np.ndarray] = field(default_factory=list)
    target_after: np.ndarray | None = None
    index: int = 0
    hides_context: bool = False
    """Context dropout: its neighbours are still predicted, but not read."""
    limits: Limits = Limits()
    voters: Voters | None = None
    keeps_its_beam: bool = False
    """Whether even a pruned search drops none of its hypotheses."""

    def alone(self) -> "Example":
        return Example(self.source, self.target, index=self.index)

    @property
    def target_length(self) -> int:
        return 0 if self.target is None else len(self.target)

    def sentences(self, span: Neighbours) -> list[np.ndarray]:
        """The neighbours of this span that exist, oldest first."""
        is_source = span.side == SOURCE
        if span.following:
            after = self.source_after if is_source else self.target_after
            return [] if after is None else [after]
        return (self.source_before if is_source else self.target_before)[-span.earlier :] if span.earlier else []
