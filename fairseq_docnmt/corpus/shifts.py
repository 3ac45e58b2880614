"""Finding where the two sides of a corpus are shifted against each other, and refusing such text."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.shift_evidence import OFFSETS, REACH, evidence
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.chunks import chunked

logger = logging.getLogger(__name__)

_BLOCK = 500
_ALIGNED, _UNRELATED = REACH, len(OFFSETS)
"""A line's state is the index of its offset, or one more for a line that no nearby line translates."""
_COST_OF_SHIFT, _COST_OF_DRIFT, _COST_OF_UNRELATED = 12.0, 6.0, 25.0
"""In log odds: of leaving offset 0 or coming back, of going from one shift to another, and of losing the thread."""
_DOUBT = 0.1
"""Each line's handicap against being called unrelated, which spares loose translations."""
_CLEAR_SUPPORT, _WORTH_A_LOOK = 100.0, 8.0
_MOST_SHIFTED, _MAJORITY = 0.1, 0.5
_LONGEST_TAIL = 50
_MOST_SHOWN = 5


class Stretch(NamedTuple):
    """Consecutive pairs whose sides do not belong together."""

    first_line: int
    last_line: int
    pairs: int
    offset: int | None
    """How many lines later the translations stand at its start, or None if they are nowhere near."""


class ShiftWatcher:
    """Notes the shifted stretches of one corpus while its rows pass, a block at a time."""

    def __init__(self) -> None:
        self.stretches: list[Stretch] = []
        self.pairs = 0
        self._file = ""
        self._state = _ALIGNED

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        for block in chunked(rows, _BLOCK):
            if len(block[0].texts) > 1:
                self._look_at(block)
            yield from block

    def refuse_if_shifted(self, *, only_if_most: bool = False, override: str = "") -> None:
        """Refuse text of which much is shifted, and warn of less. `override` is the flag that accepts it."""
        if not self.stretches:
            return
        shifted = sum(stretch.pairs for stretch in self.stretches)
        if only_if_most:
            is_refused = shifted > _MAJORITY * self.pairs
        else:
            # One lost line shifts all that follow, and is as easily mended late in a file as early.
            has_long_tail = self._state != _ALIGNED and self.stretches[-1].pairs >= _LONGEST_TAIL
            is_refused = has_long_tail or shifted > _MOST_SHIFTED * self.pairs
        name, extent = self._file or "the text", f"about {shifted:,} of {self.pairs:,} pairs"
        if is_refused:
            raise UserError(self._refusal(name, extent, override))
        if not only_if_most:
            logger.warning(f"{name}: {extent} seem not to match, near lines {self._places()}; see `docnmt align`")

    def _refusal(self, name: str, extent: str, override: str) -> str:
        longest = max(stretch.pairs for stretch in self.stretches)
        start = next(stretch for stretch in self.stretches if 4 * stretch.pairs >= longest)
        if start.offset is None:
            fault = f"do not match from near line {start.first_line}: they are shifted far, or are different texts"
        else:
            distance = f"{abs(start.offset)} line{'s' * (abs(start.offset) > 1)}"
            direction = "later" if start.offset > 0 else "earlier"
            fault = f"are shifted from near line {start.first_line}: translations stand {distance} {direction}"
        otherwise = f" If the pairs are right as they are, add {override}." if override else ""
        return (
            f"The sides of {name} {fault}. By their lengths, numbers and words, {extent} are wrong. "
            f"Pair the sentences with `docnmt align`.{otherwise}"
        )

    def _places(self) -> str:
        longest = sorted(self.stretches, key=lambda stretch: -stretch.pairs)[:_MOST_SHOWN]
        places = ", ".join(f"{stretch.first_line}-{stretch.last_line}" for stretch in sorted(longest))
        others = len(self.stretches) - len(longest)
        return f"{places} and in {others:,} more places" if others else places

    def _look_at(self, block: Sequence[Row]) -> None:
        self._file = self._file or block[0].file
        states = _states_of(block, self._state)
        lines = [row.line or self.pairs + place for place, row in enumerate(block, 1)]
        for is_shifted, group in groupby(range(len(block)), lambda place: states[place] != _ALIGNED):
            places = list(group)
            if not is_shifted:
                continue
            state = states[places[0]]
            offset = None if state == _UNRELATED else int(OFFSETS[state])
            stretch = Stretch(lines[places[0]], lines[places[-1]], len(places), offset)
            if places[0] == 0 and self._state != _ALIGNED:
                begun = self.stretches.pop()
                stretch = begun._replace(last_line=stretch.last_line, pairs=begun.pairs + stretch.pairs)
            self.stretches.append(stretch)
        self.pairs += len(block)
        self._state = states[-1]


def refuse_shifted(rows: Iterable[Row], *, only_if_most: bool = False, override: str = "") -> None:
    """Read one corpus, and refuse it if its sides are shifted. `only_if_most` passes a shifted minority in silence."""
    watcher = ShiftWatcher()
    for _ in watcher.watch(rows):
        pass
    watcher.refuse_if_shifted(only_if_most=only_if_most, override=override)


def _states_of(block: Sequence[Row], state_before: int) -> list[int]:
    sources, targets = ([row.texts[side] for row in block] for side in (0, 1))
    if state_before == _ALIGNED and _lengths_agree(sources, targets):
        return [_ALIGNED] * len(block)
    odds = evidence(sources, targets, with_words=True)
    return _likeliest_states(np.pad(odds, ((0, 0), (0, 1)), constant_values=-_DOUBT), state_before)


def _lengths_agree(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Whether lengths alone speak clearly for offset 0, and in no stretch against it. That spares comparing words."""
    support = np.cumsum(np.append(0, evidence(sources, targets, with_words=False)[:, _ALIGNED]))
    worst_stretch = (np.maximum.accumulate(support) - support).max()
    return support[-1] > _CLEAR_SUPPORT and worst_stretch < _WORTH_A_LOOK


def _likeliest_states(odds: np.ndarray, state_before: int) -> list[int]:
    """Find by Viterbi's method the best state of each line, from log odds of shape (lines, states)."""
    costs = _costs_of_changes()
    totals = odds[0] - costs[:, state_before]
    origins = np.zeros(odds.shape, dtype=int)
    every_state = np.arange(len(costs))
    for line in range(1, len(odds)):
        arriving = totals - costs  # (to, from)
        origins[line] = arriving.argmax(axis=1)
        totals = arriving[every_state, origins[line]] + odds[line]
    states = [int(totals.argmax())]
    for line in range(len(odds) - 1, 0, -1):
        states.append(int(origins[line, states[-1]]))
    return states[::-1]


def _costs_of_changes() -> np.ndarray:
    """Return the cost, of shape (to, from), of each change of state. Short steps are the likeliest."""
    costs = np.full((_UNRELATED + 1, _UNRELATED + 1), _COST_OF_SHIFT)
    distances = np.log(np.maximum(abs(OFFSETS[:, None] - OFFSETS), 1))
    is_drift = (OFFSETS[:, None] != 0) & (OFFSETS != 0)
    costs[:_UNRELATED, :_UNRELATED] = np.where(is_drift, _COST_OF_DRIFT, _COST_OF_SHIFT) + 2 * distances
    costs[_UNRELATED, :] = _COST_OF_UNRELATED
    np.fill_diagonal(costs, 0)
    return costs
