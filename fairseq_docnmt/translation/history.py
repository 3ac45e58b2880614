"""The sentences and translations so far, from which each sentence gets its context."""

from collections.abc import Sequence

import numpy as np

from fairseq_docnmt.specification.context import ContextUse
from fairseq_docnmt.translation.attempts import Context, Sentence


class History:
    """Keeps token ids by document and position, and only those that the models may still read."""

    def __init__(self, use: ContextUse) -> None:
        self.use = use
        self._sources: dict[tuple[int, int], np.ndarray] = {}
        self._outputs: dict[tuple[int, int], np.ndarray] = {}

    def add_sources(self, sentences: Sequence[Sentence]) -> None:
        for sentence in sentences:
            self._sources[sentence.document, sentence.position] = sentence.wording.ids

    def add_output(self, sentence: Sentence, ids: np.ndarray) -> None:
        self._outputs[sentence.document, sentence.position] = ids

    def context_for(self, sentence: Sentence) -> Context:
        sources = _before(sentence, self._sources, self.use.depth)
        targets = _before(sentence, self._outputs, self.use.output_depth)
        return Context(sources, targets, self._sources.get((sentence.document, sentence.position + 1)))

    def forget_before(self, position: int) -> None:
        """Drop what no sentence from this position on will read."""
        for known in (self._sources, self._outputs):
            for place in [place for place in known if place[1] < position - self.use.depth]:
                del known[place]


def _before(sentence: Sentence, known: dict[tuple[int, int], np.ndarray], most: int) -> tuple[np.ndarray, ...]:
    first = sentence.position
    while sentence.position - first < most and (sentence.document, first - 1) in known:
        first -= 1
    return tuple(known[sentence.document, position] for position in range(first, sentence.position))
