"""How well the two sides of each pair match, by a lexicon that the corpus itself gives. It needs no model."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

_PAIRS_AT_ONCE = 40_000
"""Each block of pairs has its own lexicon, which keeps time and memory linear."""
_LEAST_DICE = 0.1
_STEM = r"\d+|[\u2e80-\ua4cf]|(?<![^\W\d])[^\W\d]{1,6}"
"""A number, a character of a script without spaces, or the start of a word."""


def word_matches(sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
    """Return, for each pair, the share of words that have a likely translation on the other side, from 0 to 1."""
    blocks = np.array_split(np.arange(len(sources)), len(sources) // _PAIRS_AT_ONCE + 1)
    return np.concatenate([_of_block([sources[i] for i in block], [targets[i] for i in block]) for block in blocks])


def _of_block(sources: list[str], targets: list[str]) -> np.ndarray:
    # One vocabulary serves both sides, so that a name or a number matches itself. The last line keeps it from being empty.
    stems = CountVectorizer(token_pattern=_STEM, strip_accents="unicode", binary=True, dtype=np.float32)
    words = stems.fit_transform([*sources, *targets, "0"])
    source, target = words[: len(sources)], words[len(sources) : -1]  # (pairs, stems)
    lexicon = _dice(source, target) + sparse.identity(words.shape[1], dtype=np.float32)
    return (_explained(target, source @ lexicon) + _explained(source, target @ lexicon.T)) / 2


def _dice(source: sparse.csr_matrix, target: sparse.csr_matrix) -> sparse.csr_matrix:
    """Return the Dice coefficient of each source and target stem, where both are rare enough to tell anything."""
    together = (source.T @ target).tocoo()
    source_counts, target_counts = source.sum(0).A1[together.row], target.sum(0).A1[together.col]
    by_chance = source_counts * target_counts / source.shape[0]
    # One meeting is left out, or two rare words would vouch for the very pair in which they met.
    dice = 2 * (together.data - 1 - by_chance) / (source_counts + target_counts)
    kept = dice >= _LEAST_DICE
    return sparse.csr_matrix((dice[kept], (together.row[kept], together.col[kept])), together.shape)


def _explained(words: sparse.csr_matrix, evidence: sparse.csr_matrix) -> np.ndarray:
    return words.multiply(evidence).minimum(1).sum(1).A1 / np.maximum(words.sum(1).A1, 1)
