"""How many words two sentences share in meaning, which tells where a clause has gone in a group of sentences.

A sentence encoder's middle layers align words well (Wang et al. 2022), and cost nothing more to read.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fairseq_docnmt.alignment.band import Band
from fairseq_docnmt.alignment.sentences import Encoded, unit_length

_TEMPERATURE = 0.05
_SIMILARITY_OF_NO_LINK = 0.4
_WORDS_OF_DOUBT = 50
"""The mean of a short text's words is mostly their own meaning, so less of it is taken away."""
_SENTENCES_AT_ONCE = 256


class _Words:
    """The word vectors of a text, less their mean, which is mostly the language."""

    def __init__(self, encoded: Sequence[Encoded]) -> None:
        self._encoded = encoded
        self.starts = np.cumsum([0, *(len(each.words) for each in encoded)])
        total = sum(unit_length(each.words.astype(np.float32)).sum(axis=0) for each in encoded)
        self._mean = total / np.float32(self.starts[-1] + _WORDS_OF_DOUBT)
        self._recent: dict[int, np.ndarray] = {}

    def of(self, first: int, end: int) -> np.ndarray:
        """Return [words, width] for a run of sentences, which mostly overlaps the run before."""
        known = self._recent
        self._recent = {place: known[place] if place in known else self._centred(place) for place in range(first, end)}
        return np.concatenate(list(self._recent.values()))

    def _centred(self, place: int) -> np.ndarray:
        return unit_length(unit_length(self._encoded[place].words.astype(np.float32)) - self._mean)


def count_links(band: Band, source: Sequence[Encoded], target: Sequence[Encoded]) -> np.ndarray:
    """Return, for each cell, the expected number of words of the two sentences before it that choose each other."""
    ours, theirs = _Words(source), _Words(target)
    # A word's odds for each other word are shared out among all in the band, and against having no partner.
    our_totals, their_totals = np.ones(ours.starts[-1], np.float32), np.ones(theirs.starts[-1], np.float32)
    for _, _, our_words, their_words, odds in _blocks(band, ours, theirs):
        our_totals[our_words] += odds.sum(axis=1)
        their_totals[their_words] += odds.sum(axis=0)
    links = np.zeros(band.size + 1, np.float32)
    for cells, starts, our_words, their_words, odds in _blocks(band, ours, theirs):
        by_word = our_totals[our_words] ** -0.5 @ odds * their_totals[their_words] ** -0.5
        links[cells] = np.add.reduceat(by_word, starts)
    return links


def _blocks(band: Band, ours: _Words, theirs: _Words) -> Iterator[tuple[slice, np.ndarray, slice, slice, np.ndarray]]:
    """Yield cells, where each one's target words start, the words of both texts, and their odds [ours, theirs]."""
    for row in range(1, len(band.low)):
        targets, cells = band.pairs_of(row)
        own, our_words = ours.of(row - 1, row), slice(ours.starts[row - 1], ours.starts[row])
        for first in range(targets.start, targets.stop, _SENTENCES_AT_ONCE):
            end = min(first + _SENTENCES_AT_ONCE, targets.stop)
            odds = np.exp((own @ theirs.of(first, end).T - _SIMILARITY_OF_NO_LINK) / _TEMPERATURE)
            cell = cells.start + first - targets.start
            starts = theirs.starts[first:end] - theirs.starts[first]
            yield slice(cell, cell + end - first), starts, our_words, slice(*theirs.starts[[first, end]]), odds
