"""The order in which waiting sentences join a search, and how many it holds."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fairseq_docnmt.data.examples import Example

_JOINING_TOKENS = 512
"""Sentences join in groups of about so many tokens, with which the encoder's products reach their full rate."""


class Room(NamedTuple):
    """The most that is searched at once."""

    sentences: int
    tokens: int
    """Of their sources."""


class Admission:
    def __init__(self, room: Room) -> None:
        self.room, self._waiting = room, deque[dict[int, int]]()
        self._inside: dict[int, int] = {}
        """Like each waiting group, it maps tickets to the tokens that they take."""

    def add(self, examples: Mapping[int, Example]) -> None:
        """Later sentences go first: they are retries, or others wait for their output."""
        groups = list(self._groups(examples))
        # Long and short ones take turns, or all would need the most keys at once.
        self._waiting.extendleft(groups[-1 - at // 2 if at % 2 else at // 2] for at in reversed(range(len(groups))))

    def joining(self) -> Iterator[list[int]]:
        """Yield the groups for which there is room now, each longest first."""
        while self._waiting:
            together = self._inside | self._waiting[0]
            if self._inside and (len(together) > self.room.sentences or sum(together.values()) > self.room.tokens):
                return
            self._inside = together
            yield list(self._waiting.popleft())

    def leave(self, ticket: int) -> None:
        del self._inside[ticket]

    def _groups(self, examples: Mapping[int, Example]) -> Iterator[dict[int, int]]:
        group: dict[int, int] = {}
        for ticket, example in sorted(examples.items(), key=lambda item: -len(item[1].source)):
            group[ticket] = len(example.source) * (2 if example.voters else 1)  # Its matches' states need room too.
            is_enough = sum(group.values()) >= min(_JOINING_TOKENS, self.room.tokens / 4)
            if is_enough or len(group) >= self.room.sentences / 4:
                yield group
                group = {}
        if group:
            yield group
