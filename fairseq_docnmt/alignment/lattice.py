"""The paths through a band, whose steps are groups of sentences and runs that one text lacks."""

import numpy as np

from fairseq_docnmt.alignment.band import Band

LONGEST = 5
SHAPES = [(ours, theirs) for ours in range(1, LONGEST + 1) for theirs in range(1, LONGEST + 1) if ours + theirs <= 6]
"""How many source and target sentences a group may have."""

Step = tuple[range, range]


class Lattice:
    """Scores are [cells, shapes], for the group of each shape that ends at each cell. A run without partners has a
    cost for its start and none for its length."""

    def __init__(self, band: Band) -> None:
        self.band = band
        self._up = band.index(band.rows - 1, band.columns)
        self.origins = np.empty((band.size, len(SHAPES)), np.int32)
        """The cell at which each group starts."""
        for number, (ours, theirs) in enumerate(SHAPES):
            self.origins[:, number] = band.index(band.rows - ours, band.columns - theirs)

    def probabilities(self, scores: np.ndarray, gap_cost: float) -> tuple[np.ndarray, float]:
        """Return each group's probability over all paths, and the log of the paths' total weight."""
        before = self._sweep(scores, gap_cost, np.logaddexp)
        by_origin = np.full((self.band.size + 1, len(SHAPES)), -np.inf, scores.dtype)
        np.put_along_axis(by_origin, self.origins, scores, axis=0)
        after = Lattice(self.band.mirrored())._sweep(by_origin[-2::-1], gap_cost, np.logaddexp)[-2::-1]
        total = before[-2]
        chances = np.empty_like(scores)
        for number in range(len(SHAPES)):
            chances[:, number] = np.exp(before[self.origins[:, number]] + scores[:, number] + after - total)
        return chances, float(total)

    def total(self, scores: np.ndarray, gap_cost: float) -> float:
        """Return the log of the total weight of all paths."""
        return float(self._sweep(scores, gap_cost, np.logaddexp)[-2])

    def best_path(self, gains: np.ndarray) -> list[tuple[int, int]]:
        """Return the cell and the shape's number of each group on the path with the greatest sum, where gaps are free."""
        best, path, cell = self._sweep(gains, 0.0, np.maximum), [], self.band.size - 1
        while cell:
            by_shape = best[self.origins[cell]] + gains[cell]
            number = int(by_shape.argmax())
            if by_shape[number] == best[cell]:
                path.append((cell, number))
                cell = int(self.origins[cell, number])
            else:
                cell = int(self._up[cell]) if best[self._up[cell]] == best[cell] else cell - 1
        return path[::-1]

    def step(self, cell: int, number: int) -> Step:
        """Return the source and target sentences of a group."""
        row, column = int(self.band.rows[cell]), int(self.band.columns[cell])
        return range(row - SHAPES[number][0], row), range(column - SHAPES[number][1], column)

    def _sweep(self, scores: np.ndarray, gap_cost: float, add: np.ufunc) -> np.ndarray:
        """Return the weight of the paths to each cell: their log-sum or their maximum, as `add` is."""
        total, skipping = np.full(self.band.size + 1, -np.inf), np.full(self.band.size + 1, -np.inf)
        for row in range(len(self.band.low)):
            cells = self.band.cells_of(row)
            up = self._up[cells]
            skipping[cells] = add(skipping[up], total[up] - gap_cost)
            arrived = add(add.reduce(total[self.origins[cells]] + scores[cells], axis=1), skipping[cells])
            if row == 0:
                arrived[0] = 0
            arrived[1:] = add(arrived[1:], add.accumulate(arrived[:-1]) - gap_cost)
            total[cells] = arrived
        return total
