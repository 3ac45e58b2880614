"""A sentence's near matches, and which of them are worth the model's reading."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.index import Index
from fairseq_docnmt.memory.keys import key_of, terms_in, words_in

_RETRIEVED, _KEPT = 96, 48
_LEAST_COVERAGE = 0.04
_READING_BUDGET = 3.6
"""The model reads so many times the sentence's own length. That takes about half as long as a beam of 4."""
_FRAME_WORDS = 6
"""What any pair costs beyond its words."""
_LEAST_GAIN, _LEFT_AFTER_COVERING, _COST_EXPONENT = 0.05, 0.4, 0.7
_SIMILAR = 0.4
"""From this similarity, the best match is read first, whatever the others cover."""
_NEARLY_EXACT = 0.99


class Near(NamedTuple):
    entry: Entry
    similarity: float
    """One minus the edit distance over words."""
    coverage: float
    is_read: bool = False


def similarity(words: Sequence[str], other: Sequence[str]) -> float:
    """Only an exact match has 1, although case and punctuation do not count here."""
    return min(_NEARLY_EXACT, Levenshtein.normalized_similarity(words, other))


def near_matches(
    key: str, indexes: Sequence[Index], is_hidden: Callable[[Index, int], bool] | None = None
) -> list[Near]:
    """Return the pairs that may vote, the most similar first. Of one source, only the first index's newest counts."""
    words = words_in(key)
    terms = terms_in(words)
    if not (terms and indexes):
        return []
    frequencies = sum(index.frequencies(terms) for index in indexes)
    weights = np.log((1 + sum(map(len, indexes))) / (1 + frequencies)) + 1
    weights /= weights.sum()
    found: dict[str, Entry] = {}
    for index in indexes:
        for row in index.nearest(terms, weights, _RETRIEVED):
            if not (is_hidden and is_hidden(index, row)):
                entry = index[row]
                found.setdefault(key_of(entry.source), entry)
    if not found:
        return []
    their_words = list(map(words_in, found))
    has_term = np.array([list(map(set(terms_in(own)).__contains__, terms)) for own in their_words])
    similarities, coverages = np.array([similarity(words, own) for own in their_words]), has_term @ weights
    costs = np.array(list(map(len, their_words))) + _FRAME_WORDS
    read = _covering(has_term, weights, similarities, costs, _READING_BUDGET * (len(words) + _FRAME_WORDS))
    fullest = [place for place in np.argsort(-coverages, kind="stable")[:_KEPT] if coverages[place] >= _LEAST_COVERAGE]
    kept, entries = sorted({*read, *fullest}, key=lambda place: (-similarities[place], place)), list(found.values())
    return [Near(entries[place], float(similarities[place]), float(coverages[place]), place in read) for place in kept]


def _covering(
    has_term: np.ndarray, weights: np.ndarray, similarities: np.ndarray, costs: np.ndarray, budget: float
) -> list[int]:
    """Choose matches one by one, each for the words that those before it lack. The most similar would repeat each other."""
    chosen: list[int] = []
    while True:
        gains = has_term @ weights
        worth = np.where((gains >= _LEAST_GAIN) & (costs <= budget), gains / costs**_COST_EXPONENT, 0)
        worth[chosen] = 0
        if not worth.any():
            return chosen
        is_close = not chosen and similarities.max() >= _SIMILAR
        chosen.append(int((similarities if is_close else worth).argmax()))
        weights = np.where(has_term[chosen[-1]], _LEFT_AFTER_COVERING * weights, weights)
        budget -= costs[chosen[-1]]
