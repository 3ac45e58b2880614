"""What the files' own structure says of each group: paragraphs, the keys of messages, and the times of cues.

Each clue adds to the groups' log-odds, and only as far as the two files bear it out.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.ndimage import median_filter

from fairseq_docnmt.alignment.band import Band
from fairseq_docnmt.alignment.lattice import SHAPES
from fairseq_docnmt.alignment.sentences import Unit

Texts = tuple[Sequence[Unit], Sequence[Unit]]

_SAME_PLACE, _OTHER_PLACE, _ACROSS_PARAGRAPHS = 1.0, -1.0, -2.0
_SAME_KEY, _OTHER_KEY = 3.0, -50.0
_SAME_TIME, _MOST_SECONDS_APART = 1.0, 6
_ANCHORS_OF_AN_OFFSET, _SECONDS_OF_SLACK, _LEAST_IN_TIME = 15, 2, 0.6


def share_keys(texts: Texts) -> bool:
    """Whether both files name their messages, and mostly by the same names."""
    ours, theirs = ({unit.key for unit in text} for text in texts)
    return None not in ours | theirs and 2 * len(ours & theirs) > min(len(ours), len(theirs))


def in_order_of_keys(source: Sequence[Unit], target: Sequence[Unit]) -> Texts:
    """Put the target's messages in the order of the source's, since tools sort them in their own ways."""
    if not share_keys((source, target)):
        return source, target
    places = _places_of_keys([*source, *target])
    return sorted(source, key=lambda unit: places[unit.key]), sorted(target, key=lambda unit: places[unit.key])


def add_structure(scores: np.ndarray, band: Band, texts: Texts, anchors: np.ndarray) -> None:
    """Add to scores of [cells, shapes]."""
    clues: list[_Paragraphs | _Keys | _Times] = []
    if all(text[0].paragraph is not None for text in texts):
        clues.append(_Paragraphs(texts, anchors))
    if share_keys(texts):
        clues.append(_Keys(texts))
    if all(text[0].seconds for text in texts) and len(anchors):
        clues.append(_Times(texts, anchors))
    last = np.maximum([band.rows - 1, band.columns - 1], 0)  # [2, cells]
    for number, shape in enumerate(SHAPES):
        first = np.maximum([band.rows - shape[0], band.columns - shape[1]], 0)
        for clue in clues:
            scores[:, number] += clue.score(first, last, sum(shape))


class _Paragraphs:
    """A group tends to start a paragraph in both texts or in neither, likewise to end one, and to stay within it."""

    def __init__(self, texts: Texts, anchors: np.ndarray) -> None:
        self._numbers, self._opens = [], []
        for text in texts:
            opens = np.diff([-1, *(unit.paragraph for unit in text), -1]) != 0
            self._opens.append(opens)
            self._numbers.append(np.cumsum(opens))
        ours, theirs = self._opens[0][anchors[:, 0]], self._opens[1][anchors[:, 1]]
        self._trust = ((ours & theirs).sum() + 1) / ((ours | theirs).sum() + 1)

    def score(self, first: np.ndarray, last: np.ndarray, sentences: int) -> np.ndarray:
        total = np.zeros(first.shape[1])
        for places in (first, last + 1):
            ours, theirs = self._opens[0][places[0]], self._opens[1][places[1]]
            total += _SAME_PLACE * (ours & theirs) + _OTHER_PLACE * (ours != theirs)
        for numbers, start, end in zip(self._numbers, first, last, strict=True):
            total += _ACROSS_PARAGRAPHS * (numbers[end] - numbers[start])
        return self._trust * total


class _Keys:
    """A group lies within one message. A list has one key for all its items, which says less."""

    def __init__(self, texts: Texts) -> None:
        places = _places_of_keys([*texts[0], *texts[1]])
        self._keys = [np.array([places[unit.key] for unit in text]) for text in texts]
        items = Counter(key for key, _ in {(unit.key, unit.paragraph) for unit in texts[0]})
        self._is_one_message = np.array([items[unit.key] == 1 for unit in texts[0]])

    def score(self, first: np.ndarray, last: np.ndarray, sentences: int) -> np.ndarray:
        ours, theirs = self._keys
        key = ours[first[0]]
        is_same = (key == ours[last[0]]) & (key == theirs[first[1]]) & (key == theirs[last[1]])
        return np.where(is_same, _SAME_KEY * sentences * self._is_one_message[first[0]], _OTHER_KEY)


class _Times:
    """Both sides of a group are shown together, but for an offset that drifts if the films differ in speed or cuts."""

    def __init__(self, texts: Texts, anchors: np.ndarray) -> None:
        ours, self._theirs = (np.array([unit.seconds for unit in text], float) for text in texts)  # [sentences, 2]
        offsets = self._theirs[anchors[:, 1], 0] - ours[anchors[:, 0], 0]
        usual = median_filter(offsets, _ANCHORS_OF_AN_OFFSET, mode="mirror")
        self._ours = ours + np.interp(np.arange(len(ours)), anchors[:, 0], usual)[:, None]
        self._is_trusted = np.mean(np.abs(offsets - usual) <= _SECONDS_OF_SLACK) >= _LEAST_IN_TIME

    def score(self, first: np.ndarray, last: np.ndarray, sentences: int) -> np.ndarray:
        apart = np.zeros(first.shape[1])
        for places in (first, last):
            ours, theirs = self._ours[places[0]], self._theirs[places[1]]
            apart = np.maximum(apart, np.maximum(ours[:, 0] - theirs[:, 1], theirs[:, 0] - ours[:, 1]))
        apart = np.clip(apart - _SECONDS_OF_SLACK, 0, _MOST_SECONDS_APART)
        return self._is_trusted * np.where(apart > 0, -apart, _SAME_TIME * sentences)


def _places_of_keys(units: Sequence[Unit]) -> dict[Hashable, int]:
    return {key: place for place, key in enumerate(dict.fromkeys(unit.key for unit in units))}
