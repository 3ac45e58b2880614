"""The best way to group the sentences of two texts, by a conditional random field over their band."""

from typing import NamedTuple

import numpy as np

from fairseq_docnmt.alignment.evidence import Evidence
from fairseq_docnmt.alignment.lattice import SHAPES, Lattice
from fairseq_docnmt.alignment.sentences import Encoder
from fairseq_docnmt.alignment.structure import Texts, add_structure
from fairseq_docnmt.alignment.weights import GAP_COST, WEIGHTS

LEAST_PROBABILITY = 0.1
"""The path has the most right groups to be expected, less this much for each group."""


class Match(NamedTuple):
    """The places of some sentences in each text. One side is empty for a sentence that the other text lacks."""

    source: range
    target: range
    probability: float = 0.0
    similarity: float = 0.0
    """The cosine of the two sides, without what all sentences of their texts share."""


def match_sentences(texts: Texts, encoder: Encoder) -> list[Match]:
    """Return matches that hold every sentence of both texts once, in order."""
    ours, theirs = ([unit.text for unit in text] for text in texts)
    encoded = encoder(ours + theirs)
    evidence = Evidence((ours, theirs), (encoded[: len(ours)], encoded[len(ours) :]))
    scores, cosines = np.empty((2, evidence.band.size, len(SHAPES)), np.float32)
    for cells, number, features in evidence.features():
        scores[cells, number] = sum(WEIGHTS[name] * values for name, values in features.items())
        cosines[cells, number] = features["cosine"]
    add_structure(scores, evidence.band, texts, evidence.anchors)
    lattice = Lattice(evidence.band)
    return best_matches(lattice, lattice.probabilities(scores, GAP_COST)[0], cosines)


def best_matches(lattice: Lattice, probabilities: np.ndarray, cosines: np.ndarray) -> list[Match]:
    """Choose among groups of [cells, shapes], and add the sentences that lie between the chosen ones."""
    matches: list[Match] = []
    done = 0, 0
    for place in lattice.best_path(probabilities - LEAST_PROBABILITY):
        source, target = lattice.step(*place)
        matches += _lone_sentences(done, (source.start, target.start))
        matches.append(Match(source, target, min(float(probabilities[place]), 1.0), float(cosines[place])))
        done = source.stop, target.stop
    return matches + _lone_sentences(done, lattice.band.shape)


def _lone_sentences(start: tuple[int, int], end: tuple[int, int]) -> list[Match]:
    sources = [Match(range(place, place + 1), range(0)) for place in range(start[0], end[0])]
    return sources + [Match(range(0), range(place, place + 1)) for place in range(start[1], end[1])]
