"""Near matches as the token ids that a search takes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fairseq_docnmt.data.examples import Match
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.markup.protection import may_hold_spans
from fairseq_docnmt.markup.stand_ins import StandIns
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.keys import marked, without_tags
from fairseq_docnmt.memory.selection import Near
from fairseq_docnmt.specification.context import TokenBudget
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.text.words import legible

_KEPT_TEXTS = 50_000
_UNREAD = np.array([], dtype=np.int32)


class MatchEncoder:
    """Words an entry as a sentence is worded: without tags and, unless `bare`, with stand-ins for its placeholders."""

    def __init__(self, source: Side, target: Side, budgets: Sequence[TokenBudget], bare: bool) -> None:
        self._budgets, self._sides, self._bare = budgets, (source, target), bare
        self._ids = lru_cache(_KEPT_TEXTS)(self._encode)

    def matches(self, found: Sequence[Near]) -> tuple[Match, ...]:
        matches = []
        for near in found:
            source, target = self.worded(near.entry)
            source_ids, target_ids = self._ids(0, source) if near.is_read else _UNREAD, self._ids(1, target)
            matches.append(
                Match(source_ids, target_ids, near.coverage, near.is_read and self.fit(source_ids, target_ids))
            )
        return tuple(matches)

    def ids(self, entry: Entry) -> tuple[np.ndarray, np.ndarray]:
        source, target = self.worded(entry)
        return self._ids(0, source), self._ids(1, target)

    def fit(self, source: np.ndarray, target: np.ndarray) -> bool:
        return all(
            len(source) <= most.source and len(target) <= min(most.target, most.output) for most in self._budgets
        )

    def worded(self, entry: Entry) -> tuple[str, str]:
        if self._bare:
            return entry.source, entry.target
        if not (may_hold_spans(entry.source) or may_hold_spans(entry.target)):
            return legible(entry.source), legible(entry.target)
        source, target = marked(legible(entry.source)), marked(legible(entry.target))
        sentence, translation = without_tags(source.text, source), _spelled(without_tags(target.text, target), target)
        stand_ins = StandIns(sentence, source, 0)
        for name, run in sorted(stand_ins.runs.items(), key=lambda item: -len(_spelled(item[1], source))):
            translation = translation.replace(_spelled(run, source), name, 1)
        return stand_ins.hide(sentence), translation

    def _encode(self, side: int, text: str) -> np.ndarray:
        return self._sides[side].encode([text])[0].astype(np.int32)


def _spelled(text: str, passage: Passage) -> str:
    return MARK.sub(lambda mark: passage.marks[mark[0]].name, text)
