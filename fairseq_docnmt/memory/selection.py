"""A sentence's near matches, and which of them are worth the model's reading."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.index import Index
from fairseq_docnmt.memory.keys import key_of, terms_in, words_in

_RETRIEVED = 80
_READING_BUDGET = 6
"""The model reads so many times the sentence's own length. That takes about half as long as a beam of 4."""
_FRAME_WORDS = 6
"""What any pair costs beyond its words."""
_LEAST_GAIN, _LEFT_AFTER_COVERING, _COST_EXPONENT = 0.02, 0.5, 0.6
_PAIR_WEIGHT = 0.4
"""A pair of words is rare even where both are common, so it counts for less than its rarity."""
_SIMILAR = 0.4
"""From this similarity, the best match is read first, whatever the others cover."""
_FAMILIAR_SIMILARITY, _NEARLY_EXACT = 0.8, 0.99


class Near(NamedTuple):
    entry: Entry
    similarity: float
    """One minus the edit distance over words."""


class Offer(NamedTuple):
    """What a memory has for a sentence that it lacks."""

    best: Near
    """The most similar pair, which is shown even where it cannot help."""
    voting: list[Near]
    familiarity: float


def similarity(words: Sequence[str], other: Sequence[str]) -> float:
    """Only an exact match has 1, although case and punctuation do not count here."""
    return min(_NEARLY_EXACT, Levenshtein.normalized_similarity(words, other))


def near_matches(
    key: str, indexes: Sequence[Index], is_hidden: Callable[[Index, int], bool] | None = None
) -> Offer | None:
    """Of one source, only the first index's newest counts."""
    words = words_in(key)
    terms = terms_in(words)
    if not (terms and indexes):
        return None
    frequencies = sum(index.frequencies(terms) for index in indexes)
    weights = np.log((1 + sum(map(len, indexes))) / (1 + frequencies)) + 1
    found: dict[str, Entry] = {}
    for index in indexes:
        for row in index.nearest(terms, weights, _RETRIEVED):
            if not (is_hidden and is_hidden(index, row)):
                entry = index[row]
                found.setdefault(key_of(entry.source), entry)
    if not found:
        return None
    their_words = list(map(words_in, found))
    has_term = np.array([list(map(set(terms_in(own)).__contains__, terms)) for own in their_words])
    similarities = np.array([similarity(words, own) for own in their_words])
    costs = np.array(list(map(len, their_words))) + _FRAME_WORDS
    weights[len(set(words)) :] *= _PAIR_WEIGHT
    weights /= weights.sum()
    voting = _covering(has_term, weights, similarities, costs, _READING_BUDGET * (len(words) + _FRAME_WORDS))
    near = list(map(Near, found.values(), similarities.tolist()))
    # One new name is much of a short sentence's weight, and does not make the sentence strange.
    familiarity = max(has_term[voting].any(0) @ weights, similarities.max() / _FAMILIAR_SIMILARITY)
    return Offer(near[similarities.argmax()], [near[place] for place in voting], min(1.0, float(familiarity)))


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
