"""Near matches as the token ids that a search takes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fairseq_docnmt.data.examples import Match, Voters
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.markup.protection import may_hold_spans
from fairseq_docnmt.markup.stand_ins import StandIns
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.keys import marked, without_tags
from fairseq_docnmt.memory.look_alikes import look_alikes
from fairseq_docnmt.memory.selection import Offer
from fairseq_docnmt.specification.context import TokenBudget
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.text.words import legible

_KEPT_PAIRS = 10_000
_MAY_MISLEAD, _MOST_LOOK_ALIKES = 0.5, 4


class MatchEncoder:
    """Words an entry as a sentence is worded: without tags and, unless `bare`, with stand-ins for its placeholders."""

    def __init__(self, source: Side, target: Side, budgets: Sequence[TokenBudget], bare: bool) -> None:
        self._budgets, self._sides, self._bare = budgets, (source, target), bare
        self.match = lru_cache(_KEPT_PAIRS)(self._match)

    def voters(self, offer: Offer | None) -> Voters | None:
        """Return them without gates."""
        matches = tuple(filter(None, (self.match(near.entry) for near in offer.voting))) if offer else ()
        return Voters(matches, offer.familiarity) if offer and matches else None

    def look_alikes(self, sentence: np.ndarray, offer: Offer) -> tuple[np.ndarray, ...]:
        side, close = self._sides[0], [near.entry for near in offer.voting if near.similarity >= _MAY_MISLEAD]
        if not (close and self._takes(sentence)):
            return ()
        text = side.decode(sentence.tolist())
        # Both have been through the model's subwords, so that its unknown characters are no difference.
        sources = (side.decode(match.source.tolist()) for match in map(self.match, close) if match)
        texts = list(dict.fromkeys(other for source in sources for other in look_alikes(text, source)))
        return tuple(filter(self._takes, side.encode(texts[:_MOST_LOOK_ALIKES])))

    def _takes(self, source: np.ndarray) -> bool:
        return all(len(source) <= most.source for most in self._budgets)

    def _match(self, entry: Entry) -> Match | None:
        """Return None for a source that is too long for the models. Of a target they read as much as they can write."""
        source, target = (side.encode([text])[0] for side, text in zip(self._sides, self.worded(entry), strict=True))
        longest = min((min(most.target, most.output) for most in self._budgets), default=None)
        return Match(source, target[:longest]) if self._takes(source) else None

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


def _spelled(text: str, passage: Passage) -> str:
    return MARK.sub(lambda mark: passage.marks[mark[0]].name, text)
