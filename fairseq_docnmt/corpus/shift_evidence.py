"""Evidence, without a model, of which target line goes with each source line."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_matrix

REACH = 20
"""Each source line is compared with the target lines so far before and after its own."""
OFFSETS = np.arange(-REACH, REACH + 1)

_NOISE = 0.05
"""The share of sound pairs that may look like any other two lines."""
_SPREAD, _SLACK = 0.17, 12
"""The usual deviation of the logarithm of a length ratio, once each line has so many characters more."""
_TAIL = 4
_OTHER_ENDING = 0.25
"""The weight of a pair whose sides end in different kinds of sign."""
_ENDINGS = {**dict.fromkeys(".。।۔…!！", 1), **dict.fromkeys("?？؟", 2), **dict.fromkeys(":：", 3)}
_CLOSERS = " \"'”’»«“)）」』"
_ANCHOR = re.compile(r"[0-9]+|(?<![^\W\d_])[^\W\d_]{4}")
"""A number, or the start of a word, which names and cognates share."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_ANCHOR_WEIGHT, _MOST_FROM_ANCHORS = 0.4, 5.0


def evidence(sources: Sequence[str], targets: Sequence[str], *, with_words: bool) -> np.ndarray:
    """Return the log odds, of shape (lines, offsets), that a source line goes with the target line at each offset.

    The odds are against a target line drawn from nearby, so lines that are all alike give no evidence either way.
    """
    partners = np.arange(len(sources))[:, None] + OFFSETS  # (lines, offsets)
    is_inside = (partners >= 0) & (partners < len(targets))
    partners = partners.clip(0, len(targets) - 1)
    source_lengths, target_lengths = (np.array(list(map(len, side))) for side in (sources, targets))
    is_pair = is_inside & (source_lengths[:, None] > 0) & (target_lengths[partners] > 0)

    fit = _fit_of_lengths(source_lengths, target_lengths, partners)
    fit *= np.where(_endings(sources)[:, None] == _endings(targets)[partners], 1, _OTHER_ENDING)
    if with_words:
        fit *= np.exp(np.minimum(_ANCHOR_WEIGHT * _shared_anchors(sources, targets, partners), _MOST_FROM_ANCHORS))
    fit *= is_pair
    usual = fit.sum(axis=1, keepdims=True) / np.maximum(is_pair.sum(axis=1, keepdims=True), 1)
    odds = _NOISE + (1 - _NOISE) * fit / np.maximum(usual, np.finfo(float).tiny)
    return np.where(is_pair, np.log(odds), 0)


def _fit_of_lengths(source_lengths: np.ndarray, target_lengths: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Weigh each length ratio by Student's t. Sides are scaled to one mean, since Chinese needs few characters."""
    sides = (source_lengths, target_lengths)
    typical = [np.exp(np.log(side[side > 0]).mean()) if side.any() else 1 for side in sides]
    source, target = (np.log(side * max(typical) / own + _SLACK) for side, own in zip(sides, typical, strict=True))
    deviation = (target[partners] - source[:, None]) / _SPREAD
    return (1 + deviation**2 / _TAIL) ** (-(_TAIL + 1) / 2)


def _endings(lines: Sequence[str]) -> np.ndarray:
    return np.array([_ENDINGS.get(line.rstrip(_CLOSERS)[-1:], 0) for line in lines])


def _shared_anchors(sources: Sequence[str], targets: Sequence[str], partners: np.ndarray) -> np.ndarray:
    """Sum the anchors that each line has in common with each of its partners, the rare ones weighing most."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns: list[int] = []
    starts = [0]
    for line in (*sources, *targets):
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", line.lower()))
        columns += map(numbers.__getitem__, dict.fromkeys(_ANCHOR.findall(plain)))
        starts.append(len(columns))
    if not columns:
        return np.zeros(partners.shape)
    rarity = np.log(len(starts) / np.bincount(columns))
    anchors = csr_matrix((np.sqrt(rarity)[columns], columns, starts))  # (lines of both sides, anchors)
    shared = (anchors[: len(sources)] @ anchors[len(sources) :].T).toarray()
    return np.take_along_axis(shared, partners, axis=1)
