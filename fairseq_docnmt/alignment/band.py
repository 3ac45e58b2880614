"""The part of the grid of two texts through which their alignment can run.

It is found from coarse to fine, as in Vecalign (Thompson and Koehn 2019), so its size is linear in the texts' lengths.
"""

from functools import cached_property

import numpy as np

from fairseq_docnmt.alignment.sentences import unit_length

_MOST_CELLS = 4_000_000
"""A grid of this size is searched whole."""
_COARSE_RADIUS, _RADIUS = 24, 6
_WIDEST_BOX = 40
"""Where both texts have more sentences than this between two anchors, these are taken for different passages."""
_LEAST_SIMILARITY, _LEAST_COARSE_SIMILARITY = 0.35, 0.15


class Band:
    """Cell (i, j) is the point after i source and j target sentences. Row i has those with low[i] <= j < high[i]."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        self.low, self.high = low, high
        self.starts = np.concatenate([[0], np.cumsum(high - low)])
        self.size = int(self.starts[-1])
        self.shape = len(low) - 1, int(high[-1]) - 1

    @cached_property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.low)), self.high - self.low)

    @cached_property
    def columns(self) -> np.ndarray:
        return np.arange(self.size) - self.starts[self.rows] + self.low[self.rows]

    def cells_of(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row + 1])

    def index(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the numbers of these cells. One outside the band gets `size`, where arrays keep a spare place."""
        safe = np.minimum(np.maximum(rows, 0), self.shape[0])
        is_inside = (rows == safe) & (columns >= self.low[safe]) & (columns < self.high[safe])
        return np.where(is_inside, self.starts[safe] + columns - self.low[safe], self.size)

    def pairs_of(self, row: int) -> tuple[slice, slice]:
        """Return the target sentences that may pair with source sentence `row - 1`, and the cells after those pairs."""
        first, end = max(int(self.low[row]), 1), int(self.high[row])
        return slice(first - 1, end - 1), slice(self.starts[row + 1] - (end - first), self.starts[row + 1])

    def mirrored(self) -> "Band":
        """Return the band of both texts read backwards, whose cells come in the opposite order."""
        return Band(self.shape[1] + 1 - self.high[::-1], self.shape[1] + 1 - self.low[::-1])


def find_anchors(source: np.ndarray, target: np.ndarray, least: float = _LEAST_SIMILARITY) -> np.ndarray:
    """Return the best chain of similar sentences, as [anchors, 2], from each text's [sentences, width]."""
    shape = len(source), len(target)
    if shape[0] * shape[1] <= _MOST_CELLS:
        band = Band(np.zeros(shape[0] + 1, int), np.full(shape[0] + 1, shape[1] + 1))
    else:
        coarse = find_anchors(_halved(source), _halved(target), _LEAST_COARSE_SIMILARITY)
        band = band_around(2 * coarse, shape, _COARSE_RADIUS)
    return _best_chain(band, similarities(band, source, target) - least)


def band_around(anchors: np.ndarray, shape: tuple[int, int], radius: int = _RADIUS) -> Band:
    """Return the cells near the boxes between neighbouring anchors."""
    low, high = np.full(shape[0] + 1, shape[1]), np.zeros(shape[0] + 1, int)
    corners = [(0, 0), *anchors.tolist(), shape]
    for (top, left), (bottom, right) in zip(corners, corners[1:], strict=False):
        is_small = min(bottom - top, right - left) <= _WIDEST_BOX
        rows = slice(top, bottom + 1)
        low[rows] = np.minimum(low[rows], left)
        high[rows] = np.maximum(high[rows], right if is_small else left)
        high[bottom] = right
    rows_above = np.maximum(np.arange(len(low)) - radius, 0)
    rows_below = np.minimum(np.arange(len(low)) + radius, shape[0])
    return Band(np.maximum(low[rows_above] - radius, 0), np.minimum(high[rows_below] + radius, shape[1]) + 1)


def similarities(band: Band, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return, for each cell, the product of the vectors of the two sentences before it."""
    products = np.zeros(band.size + 1, np.float32)
    for row in range(1, len(source) + 1):
        targets, cells = band.pairs_of(row)
        products[cells] = target[targets] @ source[row - 1]
    return products


def _halved(vectors: np.ndarray) -> np.ndarray:
    sums = np.add.reduceat(vectors, np.arange(0, len(vectors), 2))
    # Sums drift towards the text's topic, which would make all its parts look alike.
    return unit_length(sums - sums.mean(axis=0) * (len(sums) / (len(sums) + 1)))


def _best_chain(band: Band, gains: np.ndarray) -> np.ndarray:
    """Passing a sentence over costs nothing, so a passage of any length can be missing."""
    best = np.zeros(band.size + 1)
    best[-1] = -np.inf
    for row in range(1, len(band.low)):
        columns = np.arange(band.low[row] - 1, band.high[row])
        above = best[band.index(np.array(row - 1), columns)]
        cells = band.cells_of(row)
        best[cells] = np.maximum.accumulate(np.maximum(above[1:], above[:-1] + gains[cells]))
    chain = []
    row, column = band.shape
    while row and column:
        here, left, up = best[band.index(np.array([row, row, row - 1]), np.array([column, column - 1, column]))]
        if here == left:
            column -= 1
        elif here == up:
            row -= 1
        else:
            row, column = row - 1, column - 1
            chain.append((row, column))
    return np.array(chain[::-1], int).reshape(-1, 2)
