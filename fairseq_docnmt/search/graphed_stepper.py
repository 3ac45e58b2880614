"""The Transformer's decoding step with fixed shapes, replayed as a CUDA graph."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.graphs import record
from fairseq_docnmt.modules.packing import Keys
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.transformer_stepper import TransformerStepper

_STEPS_A_GRAPH = 24


class GraphedStepper(TransformerStepper):
    """Finished sentences keep their places, and the cache its size, until the graph is recorded again."""

    def __init__(self, model: Model, batch: Batch, beam: int, steps: int, project: Projections) -> None:
        super().__init__(model, batch, beam, steps, project)
        self.active = torch.arange(len(self.mask), device=self.mask.device)
        self.step = self.active.new_zeros(())

    def logits(self, tokens: Tensor) -> Tensor:
        is_full = self.used == self.mask.size(3)
        if is_full:
            self._fix_shapes()
        self.latest[self.active] = self._latest(tokens).view(-1, self.beam)
        self.step.fill_(tokens.size(1) - 1)
        self.mask[..., self.used : self.used + self.beam] = self.own_slot
        self.slots.copy_(torch.arange(self.used, self.used + self.beam, device=tokens.device))
        self.used += self.beam
        if is_full:
            self.replay = record(lambda: self._step(self.latest.flatten(), self.step), tokens.device)
        return self.replay().unflatten(0, (-1, self.beam))[self.active].flatten(0, 1)

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        self.active = self.active if kept is None else self.active[kept]
        self.mask[self.active] = self.mask[self.active].take_along_dim(parents[:, None, :, None], dim=2)

    def _fix_shapes(self) -> None:
        self._keep_only(self.active)
        self.active = torch.arange(len(self.active), device=self.active.device)
        self._make_room(_STEPS_A_GRAPH)
        self.mask = F.pad(self.mask, (0, _STEPS_A_GRAPH * self.beam), value=-math.inf)
        self.latest, self.slots = self.active.new_zeros(len(self.active), self.beam), self.active.new_zeros(self.beam)

    def _note_place(self, place: Tensor) -> None:
        self.places.index_copy_(1, self.slots, place.expand(-1, self.beam))

    def _append(self, bias: Tensor, layer: int, keys: Tensor, values: Tensor) -> Keys:
        cache = self.cache[layer].index_copy_(3, self.slots, torch.stack([keys, values], dim=1))
        return Keys(cache[:, 0], cache[:, 1], bias)
