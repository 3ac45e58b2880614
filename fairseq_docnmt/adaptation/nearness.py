"""Ranking training pairs by how near they are to the dev set (Moore and Lewis 2010)."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from fairseq_docnmt.corpus.aligned import Row

_WORD = r"[\u2e80-\ua4cf]|[^\W\u2e80-\ua4cf]+"
"""A word, or one character of a script without spaces."""
_OF_THE_DEV_SET = 0.5
"""Its share in the in-domain model. The corpus has the rest, since a few hundred lines leave most words unseen."""
_NEUTRAL_FEATURES = 10
"""Each line counts as if it had so many average words more, or the shortest lines would take both ends."""
_NEIGHBOURS = 2


def nearest_first(rows: Sequence[Row], dev: Sequence[Row]) -> np.ndarray:
    """Return the places of the rows, by the difference in cross-entropy between the dev set's words and the corpus's.

    Only sources are compared, so the dev set's references have no say in what is learned.
    """
    features = HashingVectorizer(token_pattern=_WORD, ngram_range=(1, 2), norm=None, alternate_sign=False)
    counts = features.transform(row.texts[0] for row in rows)  # (rows, words and pairs of words)
    in_corpus, in_dev = counts.sum(0).A1, features.transform(row.texts[0] for row in dev).sum(0).A1
    expected = in_corpus * in_dev.sum() / max(in_corpus.sum(), 1)
    # Adding one to both keeps a word that the dev set holds once from outweighing all others.
    log_ratios = np.log(_OF_THE_DEV_SET * (in_dev + 1) / (expected + 1) + 1 - _OF_THE_DEV_SET)
    scores = counts @ log_ratios / (counts.sum(1).A1 + _NEUTRAL_FEATURES)
    return np.argsort(-(scores + _mean_of_neighbours(scores, rows)), kind="stable")


def _mean_of_neighbours(scores: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
    """A domain shows better in a passage than in one of its sentences."""
    documents = np.cumsum([row.opens_document for row in rows])
    around = (np.arange(len(rows))[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)).clip(0, len(rows) - 1)
    return np.average(scores[around], axis=1, weights=documents[around] == documents[:, None])
