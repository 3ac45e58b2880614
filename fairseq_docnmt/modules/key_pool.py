"""Attention's keys and values in a pool of slots, of which each row of a search lists those that it reads.

Rows share the slots of their sentence and of their ancestors. So nothing is padded, choosing beams moves no key, and a
sentence may join or leave at any step. This is for a CPU, in float32.
"""

import math
import mmap
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.modules.sparse_products import listed_products

_NO_SLOT = -1


class Reading:
    """The slots that each row reads in one step, for every layer."""

    def __init__(self, slots: np.ndarray, counts: np.ndarray, heads: int, capacity: int, bias: Tensor | None) -> None:
        """`slots` has `counts` of them for each row in turn, and `bias` is (heads, slots)."""
        by_head = np.arange(heads)[:, None]
        self._counts = np.tile(counts, heads)
        self._bounds = np.concatenate([[0], self._counts.cumsum()])
        self._vectors = torch.from_numpy((slots + by_head * capacity).ravel())
        self._bias = torch.zeros(len(self._vectors)) if bias is None else bias.flatten()

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """From (rows, heads, width) queries to as many values. The other two are (heads, capacity, width)."""
        rows, heads, width = queries.shape
        bounds, starts = torch.from_numpy(self._bounds), self._bounds[:-1]
        by_head = queries.transpose(0, 1).reshape(-1, width)
        scores = listed_products(by_head, keys.view(-1, width), self._vectors, bounds, self._bias, scale)
        # numpy reduces runs of uneven length several times as fast as torch.
        scores.sub_(torch.from_numpy(np.maximum.reduceat(scores.numpy(), starts).repeat(self._counts))).exp_()
        totals = torch.from_numpy(np.add.reduceat(scores.numpy(), starts))
        read = F.embedding_bag(
            self._vectors, values.view(-1, width), bounds[:-1], mode="sum", per_sample_weights=scores
        )
        by_row = read.view(heads, rows, width).transpose(0, 1)
        return torch.div(by_row, totals.view(heads, rows).T[:, :, None], out=read.new_empty(rows, heads, width))


class KeyPool:
    """The keys and values of one kind of attention, in all layers."""

    def __init__(self, layers: int, heads: int, width: int, capacity: int) -> None:
        self.layers = [_untouched(2, heads, capacity, width) for _ in range(layers)]
        """For each layer, (keys and values, heads, capacity, width / heads)."""
        self.lengths = np.zeros(0, dtype=np.int64)
        self._table = np.zeros((0, 0), dtype=np.int32)
        """(rows, time): each row's slots, oldest first."""

    @property
    def capacity(self) -> int:
        return self.layers[0].size(2)

    def add_rows(self, layers: Sequence[tuple[Tensor, Tensor]], is_read: Tensor) -> None:
        """Add rows with these keys and values, (rows, heads, time, width), at the places `is_read`, (rows, time)."""
        lengths, (rows, places) = is_read.sum(1).numpy(), is_read.nonzero(as_tuple=True)
        slots = self._free_slots(len(rows))
        for layer, (keys, values) in enumerate(layers):
            self.write(layer, torch.from_numpy(slots), keys[rows, :, places], values[rows, :, places])
        self._widen(int(lengths.max()))
        table = np.full((len(lengths), self._table.shape[1]), _NO_SLOT, dtype=np.int32)
        table[np.arange(table.shape[1]) < lengths[:, None]] = slots
        self._table, self.lengths = np.concatenate([self._table, table]), np.concatenate([self.lengths, lengths])

    def extend(self) -> Tensor:
        """Give each row one more slot, and return them for `write`."""
        slots = self._free_slots(len(self.lengths))
        self._widen(int(self.lengths.max()) + 1)
        self._table[np.arange(len(slots)), self.lengths] = slots
        self.lengths = self.lengths + 1
        return torch.from_numpy(slots)

    def write(self, layer: int, slots: Tensor, keys: Tensor, values: Tensor) -> None:
        """`keys` and `values` are (slots, heads, width)."""
        for pool, new in zip(self.layers[layer], (keys, values), strict=True):
            pool.numpy()[:, slots.numpy()] = new.numpy().swapaxes(0, 1)  # torch takes twice as long.

    def follow(self, parents: np.ndarray) -> None:
        """Go on with these rows, each any number of times. Slots that none of them reads are free again."""
        self.lengths = self.lengths[parents]
        self._table = self._table[parents, : self.lengths.max(initial=0)]

    def distances(self) -> Tensor:
        """Return, for each slot of `reading`, its place less that of its row's latest."""
        return torch.from_numpy(np.arange(1, self.lengths.sum() + 1) - self.lengths.cumsum().repeat(self.lengths))

    def reading(self, bias: Tensor | None = None) -> Reading:
        slots = self._table[self._table != _NO_SLOT]
        return Reading(slots, self.lengths, self.layers[0].size(1), self.capacity, bias)

    def _widen(self, time: int) -> None:
        if time > self._table.shape[1]:
            added = np.full((len(self._table), time - self._table.shape[1]), _NO_SLOT, dtype=np.int32)
            self._table = np.concatenate([self._table, added], axis=1)

    def _free_slots(self, count: int) -> np.ndarray:
        """Return the lowest, so that the pages at the pool's end stay untouched."""
        is_free = np.ones(self.capacity + 1, dtype=bool)  # The last stands for no slot.
        is_free[self._table] = False
        free = np.flatnonzero(is_free[:-1])[:count]
        if len(free) == count:
            return free
        capacity = self.capacity + max(count, self.capacity // 2)
        for layer, old in enumerate(self.layers):
            self.layers[layer] = _untouched(2, old.size(1), capacity, old.size(3))
            self.layers[layer][:, :, : old.size(2)] = old
        return self._free_slots(count)


def _untouched(*shape: int) -> Tensor:
    """Pages that are never written take no memory, and the others go back to the system. The heap promises neither."""
    pages = mmap.mmap(-1, math.prod(shape) * torch.float32.itemsize, flags=mmap.MAP_PRIVATE)
    return torch.frombuffer(pages, dtype=torch.float32).view(shape)
