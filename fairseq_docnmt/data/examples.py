"""A sentence with its surroundings, and which of them a model uses."""

from dataclasses import dataclass, field

import numpy as np

CONTEXT_MISSING = (
    "This model reads neighbouring sentences, which this command does not give it. Use `docnmt translate`, or "
    "fairseq-generate with --task document_translation."
)


@dataclass(frozen=True)
class ContextUse:
    predicts: tuple[str, ...] = ()
    """Neighbours that extra decoders learn to write: prev, next, prev_target, next_target."""
    reads: tuple[str, ...] = ()
    """Source neighbours that the encoder takes one by one: prev, next."""
    reads_earlier: int = 0
    """Earlier source sentences that the encoder takes as one sequence."""
    concat_source: int = 0
    concat_target: int = 0

    @property
    def reads_source(self) -> bool:
        return bool(self.reads or self.reads_earlier or self.concat_source)

    @property
    def needed_to_translate(self) -> bool:
        return self.reads_source or self.concat_target > 0

    @property
    def needed_to_train(self) -> bool:
        return self.needed_to_translate or bool(self.predicts)

    @property
    def depth(self) -> int:
        """How many earlier sentences matter."""
        return max(int(self.needed_to_train), self.reads_earlier, self.concat_source, self.concat_target)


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

    def alone(self) -> "Example":
        return Example(self.source, self.target, index=self.index)

    @property
    def target_length(self) -> int:
        return 0 if self.target is None else len(self.target)

    def neighbour(self, name: str) -> np.ndarray | None:
        if name.startswith("next"):
            return self.source_after if name == "next" else self.target_after
        earlier = self.source_before if name == "prev" else self.target_before
        return earlier[-1] if earlier else None
