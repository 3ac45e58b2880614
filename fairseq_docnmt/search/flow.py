"""Searches to which sentences may be added before the earlier ones have ended."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from fairseq_docnmt.data.examples import Example

Hypothesis = dict[str, Any]
"""fairseq's form of a translation: its `tokens` with EOS, their `positional_scores`, and its `score`."""


class Flow(Protocol):
    def submit(self, examples: Sequence[Example]) -> None:
        """Add sentences. Each gets the next number, from 0, as its ticket."""

    def collect(self) -> dict[int, list[Hypothesis]]:
        """Search until some have ended, and return their hypotheses by ticket, best first."""


class InRounds:
    """The `Flow` of a search that ends all it has before it takes more."""

    def __init__(self, decode_all: Callable[[Sequence[Example]], list[list[Hypothesis]]]) -> None:
        self._decode_all, self._waiting, self._ended = decode_all, list[Example](), 0

    def submit(self, examples: Sequence[Example]) -> None:
        self._waiting += examples

    def collect(self) -> dict[int, list[Hypothesis]]:
        found = dict(enumerate(self._decode_all(self._waiting), self._ended))
        self._waiting, self._ended = [], self._ended + len(found)
        return found


def run_through(flow: Flow, examples: Sequence[Example]) -> list[list[Hypothesis]]:
    """Search these sentences with a new flow, and return their hypotheses in order."""
    found: dict[int, list[Hypothesis]] = {}
    flow.submit(examples)
    while len(found) < len(examples):
        found |= flow.collect()
    return [found[ticket] for ticket in range(len(examples))]
