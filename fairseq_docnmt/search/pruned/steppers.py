"""Decoders that are advanced for any set of rows, each at its own step of its own sentence."""

from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.key_pool import KeyPool, Reading
from fairseq_docnmt.modules.packed_fconv import ROOT_HALF
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Keys, Packing, States
from fairseq_docnmt.modules.projections import FrozenProjections
from fairseq_docnmt.modules.repeatable_layers import RepeatableLayers
from fairseq_docnmt.modules.t5_attention import relative_bias_of
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.fconv_stepper import FConvLayers, read_source
from fairseq_docnmt.search.opening import position_table, read_opening


class RowStepper(Protocol):
    def admit(self, batch: Batch, steps: int) -> None:
        """Add one row for each sentence, after the others. None of them will take more than `steps`."""

    def features(self, latest: Tensor) -> Tensor:
        """Return the input of the output layer, (rows, width), given each row's latest token. A new row has EOS."""

    def follow(self, parents: np.ndarray) -> None:
        """Go on with these rows, each any number of times."""


class TransformerRows:
    def __init__(self, model: Model, project: FrozenProjections, capacity: int) -> None:
        self.model, self.decoder, self.layers, self.capacity = model, model.decoder, PackedLayers(project), capacity
        self.opening_layers = RepeatableLayers(project) if project.int8 else self.layers
        self.relative_bias = relative_bias_of(self.decoder)
        self.pools: dict[str, KeyPool] = {}
        self.places = self.first_tokens = torch.zeros(0, dtype=torch.long)
        """Each row's next position; and the tokens that the new rows, which come last, read first."""
        self.positions: Tensor | None = None

    def admit(self, batch: Batch, steps: int) -> None:
        opening = read_opening(self.model, batch, self.opening_layers)
        self._add("own", opening.own, opening.is_forced)
        for name, layers in zip(("context", "source"), zip(*opening.memories, strict=True), strict=True):
            if first := layers[0]:
                is_read = torch.ones_like(first.keys[:, 0, :, 0]) if first.bias is None else first.bias[:, 0, 0].eq(0)
                self._add(name, [keys[:2] for keys in layers], is_read.bool())
        self.places = torch.cat([self.places, opening.offsets])
        self.first_tokens = torch.cat([self.first_tokens, opening.first_tokens])
        needed = int(opening.offsets.max()) + steps
        if self.positions is None or needed > len(self.positions):
            self.positions = position_table(self.model, needed)

    def features(self, latest: Tensor) -> Tensor:
        latest = torch.cat([latest[: len(latest) - len(self.first_tokens)], self.first_tokens])
        positions = None if self.positions is None else self.positions[self.places.clamp(max=len(self.positions) - 1)]
        embedded = States(self.layers.embed_rows(self.decoder, latest, positions), Packing(len(latest), 1))
        self.places, self.first_tokens = self.places + 1, self.first_tokens[:0]
        own = self.pools["own"]
        slots = own.extend()
        bias = None if self.relative_bias is None else self.relative_bias(own.distances()).T
        contexts = self._keys("context") if "context" in self.pools else [None] * len(own.layers)
        memories = list(zip(contexts, self._keys("source"), strict=True))
        return self.layers.run_decoder(
            self.decoder, embedded, memories, partial(self._append, slots, own.reading(bias))
        )

    def follow(self, parents: np.ndarray) -> None:
        self.places = self.places[parents]
        for pool in self.pools.values():
            pool.follow(parents)

    def _add(self, name: str, layers: list[tuple[Tensor, Tensor]], is_read: Tensor) -> None:
        if name not in self.pools:
            _, heads, _, width = layers[0][0].shape
            self.pools[name] = KeyPool(len(layers), heads, width, self.capacity)
        self.pools[name].add_rows(layers, is_read)

    def _keys(self, name: str) -> list[Keys]:
        reading = self.pools[name].reading()
        return [Keys(keys, values, None, reading=reading) for keys, values in self.pools[name].layers]

    def _append(self, slots: Tensor, reading: Reading, layer: int, keys: Tensor, values: Tensor) -> Keys:
        pool = self.pools["own"]
        pool.write(layer, slots, keys[:, :, 0], values[:, :, 0])
        return Keys(pool.layers[layer][0], pool.layers[layer][1], None, reading=reading)


class FConvRows(FConvLayers):
    def __init__(self, model: Model, project: FrozenProjections, capacity: int) -> None:
        super().__init__(model, project)
        self.model, self.places = model, torch.zeros(0, dtype=torch.long)
        self.pool = KeyPool(1, 1, model.decoder.embed_tokens.embedding_dim, capacity)

    def admit(self, batch: Batch, steps: int) -> None:
        keys, values, is_padding = read_source(self.model, batch)
        self.pool.add_rows([(keys[:, None], values[:, None])], ~is_padding)
        self.add_rows(len(batch))
        self.places = torch.cat([self.places, torch.full((len(batch),), PAD + 1)])

    def features(self, latest: Tensor) -> Tensor:
        positions, self.places = self.decoder.embed_positions.weight[self.places], self.places + 1
        self._reading = self.pool.reading()
        return self.run(latest, positions)

    def follow(self, parents: np.ndarray) -> None:
        self.places = self.places[parents]
        self.pool.follow(parents)
        self.follow_rows(torch.from_numpy(parents))

    def _read(self, queries: Tensor) -> Tensor:
        keys, values = self.pool.layers[0]
        return self._reading.attend(queries[:, None], keys, values, ROOT_HALF)[:, 0]
