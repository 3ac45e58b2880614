"""Which neighbouring sentences a model uses, and how many of them fit."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

from fairseq_docnmt.errors import UserError

CONTEXT_MISSING = (
    "This model reads neighbouring sentences, which this command does not give it. Use `docnmt translate`, or "
    "fairseq-generate with --task document_translation."
)
SOURCE, TARGET = "source", "target"


class Neighbours(NamedTuple):
    """The neighbours that make up one further sequence of a model's input or output."""

    side: str
    earlier: int = 0
    following: bool = False


NEIGHBOURS = {
    "prev": Neighbours(SOURCE, earlier=1),
    "next": Neighbours(SOURCE, following=True),
    "prev_target": Neighbours(TARGET, earlier=1),
    "next_target": Neighbours(TARGET, following=True),
}


class TokenBudget(NamedTuple):
    """The tokens that a model's source and target may hold, apart from their framing."""

    source: int = 1024
    target: int = 1024
    output: int = 1024
    """What the model really writes, earlier output included. It may be less than it can score."""


@dataclass(frozen=True)
class ContextUse:
    predicts: tuple[str, ...] = ()
    """Neighbours that extra decoders learn to write: keys of `NEIGHBOURS`."""
    reads: tuple[str, ...] = ()
    """Source neighbours that the encoder takes one by one: prev, next."""
    reads_earlier: int = 0
    """Earlier source sentences that the encoder takes as one sequence."""
    concat_source: int = 0
    """Earlier source sentences that go before the source, each ended by the break symbol."""
    concat_target: int = 0
    """Sentences of earlier output that go before the target, likewise."""
    window: int = 0
    """Earlier sentences that go before both source and target as running text. Each target sentence attends to its
    own source sentence alone."""

    def __post_init__(self) -> None:
        if min(self.concat_source, self.concat_target) < 0:
            raise UserError("--concat-source and --concat-target count sentences, so they cannot be negative.")
        if self.window < 0:
            raise UserError("--context-window counts sentences, so it cannot be negative.")

    @classmethod
    def union(cls, uses: Iterable["ContextUse"]) -> "ContextUse":
        """All that any member of an ensemble uses."""
        columns = zip(*map(astuple, uses), strict=True)
        merged: list[Any] = [tuple(sorted(set().union(*c))) if isinstance(c[0], tuple) else max(c) for c in columns]
        return cls(*merged)

    @property
    def uses_break(self) -> bool:
        return bool(self.concat_source or self.concat_target)

    @property
    def source_depth(self) -> int:
        """How many earlier source sentences the model reads."""
        return max(int("prev" in self.reads), self.reads_earlier, self.concat_source, self.window)

    @property
    def output_depth(self) -> int:
        """How many sentences of earlier output the model reads."""
        return max(self.concat_target, self.window)

    @property
    def reads_next(self) -> bool:
        return "next" in self.reads

    @property
    def reads_source(self) -> bool:
        return self.source_depth > 0 or self.reads_next

    @property
    def needed_to_translate(self) -> bool:
        return self.reads_source or self.output_depth > 0

    @property
    def needed_to_train(self) -> bool:
        return self.needed_to_translate or bool(self.predicts)

    @property
    def depth(self) -> int:
        """How many earlier sentences an example must carry. At least one tells where a document starts."""
        return max(int(self.needed_to_train), self.source_depth, self.output_depth)

    @property
    def when_translating(self) -> "ContextUse":
        return replace(self, predicts=())

    @property
    def is_built_in(self) -> bool:
        """Whether it cannot translate without its context. A model with a window is still a sentence model."""
        return replace(self, window=0).needed_to_translate

    @property
    def encoder_spans(self) -> dict[str, Neighbours]:
        """The encoder's further inputs, each under its keyword."""
        spans = {f"{name}_tokens": NEIGHBOURS[name] for name in self.reads}
        return spans | ({"context_tokens": Neighbours(SOURCE, self.reads_earlier)} if self.reads_earlier else {})

    @property
    def predicted_spans(self) -> dict[str, Neighbours]:
        return {name: NEIGHBOURS[name] for name in self.predicts}

    def summary(self) -> list[str]:
        concatenation = f"concatenates {self.concat_source} source and {self.concat_target} target sentences"
        return [concatenation] * self.uses_break + [f"has a context window of {self.window}"] * bool(self.window)
