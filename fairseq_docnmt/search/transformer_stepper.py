"""A Transformer's decoding step, in which choosing beams reorders no cache.

The source's keys are kept once a sentence. So are the decoder's own: each step appends one slot for each beam, and a
beam reads the slots of its ancestors through a mask. Choosing beams then only moves rows of that mask. Beams soon share
their ancestors, so a sweep every few steps leaves little more than one slot a token.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.attention import laid_out_for_steps
from fairseq_docnmt.modules.packed_layers import Memories, PackedLayers, SelfKeys
from fairseq_docnmt.modules.packing import Keys, Packing, States, aligned
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.modules.t5_attention import relative_bias_of
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.opening import position_table, read_opening
from fairseq_docnmt.search.steppers import DropFinished

_STEPS_BETWEEN_SWEEPS = 6


class TransformerStepper:
    def __init__(self, model: Model, batch: Batch, beam: int, project: Projections, steps: int | None) -> None:
        self.output_layer = model.decoder.output_projection
        self.decoder, self.beam, self.layers = model.decoder, beam, PackedLayers(project)
        opening = read_opening(model, batch, self.layers)
        self.memories = opening.memories
        for layer, (context, source) in enumerate(self.memories):
            self.memories[layer] = context and laid_out_for_steps(context), laid_out_for_steps(source)
        self.offsets, self.first_tokens = opening.offsets, opening.first_tokens.repeat_interleave(beam)
        self.used, like = opening.is_forced.size(1), self.memories[0][1].keys
        self.cache = [torch.stack(pair, dim=2) for pair in opening.own]
        """For each layer, (sentences, heads, keys and values, slots, width / heads)."""
        self.mask = like.new_zeros(len(like), 1, beam, self.used)
        self.mask.masked_fill_(~opening.is_forced[:, None, None], -math.inf)
        self.own_slot = like.new_full((beam, beam), -math.inf).fill_diagonal_(0)
        self.relative_bias = relative_bias_of(self.decoder)
        self.places = torch.arange(self.used, device=like.device).repeat(len(like), 1)
        """(sentences, slots): where each slot's token stands in its sequence. Only a relative bias needs it."""
        self.positions = position_table(model, steps and self.used + steps)

    def features(self, tokens: Tensor) -> Tensor:
        if self.used + self.beam > self.cache[0].size(3):
            self._make_room(_STEPS_BETWEEN_SWEEPS)
        if tokens.size(1) == 1:
            return self._first_features()
        self.mask = torch.cat([self.mask, self.own_slot.expand(len(self.mask), 1, -1, -1)], dim=3)
        self.used += self.beam
        return self._step(tokens[:, -1], tokens.size(1) - 1)

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        if kept is not None:
            self._keep_only(kept)
        self.mask = self.mask.take_along_dim(parents[:, None, :, None], dim=2)

    def run(self, latest: Tensor, place: Tensor, memories: Memories, self_keys: SelfKeys) -> Tensor:
        """Return the features after each beam's `latest` token, which stands at its sentence's `place`."""
        beams, positions = len(latest) // len(place), None
        if self.positions is not None:
            rows = place.clamp(max=len(self.positions) - 1)[:, None].expand(-1, beams)
            positions = self.positions[rows].flatten(0, 1)
        embedded = States(self.layers.embed_rows(self.decoder, latest, positions), Packing(len(place), beams))
        return self.layers.run_decoder(self.decoder, embedded, memories, self_keys)

    def with_distances(self, mask: Tensor, distances: Tensor) -> Tensor:
        """Add the relative bias of (sentences, slots) distances: (sentences, heads, beams, slots)."""
        assert self.relative_bias is not None
        return (mask + self.relative_bias(distances).transpose(1, 2)[:, :, None]).contiguous()

    def _first_features(self) -> Tensor:
        """All beams start alike, so one of them is computed, and they share its slot."""
        self.mask = F.pad(self.mask[:, :, :1], (0, 1))
        self.used += 1
        features = self._step(self.first_tokens[:: self.beam], 0)
        self.mask = self.mask.expand(-1, -1, self.beam, -1).clone()
        return features

    def _step(self, latest: Tensor, step: int) -> Tensor:
        bias, place = self.mask, self.offsets + step
        if self.relative_bias is not None:
            self.places[:, self.used - self.mask.size(2) : self.used] = place[:, None]
            bias = self.with_distances(bias, self.places[:, : self.used] - place[:, None])
        return self.run(latest, place, self.memories, partial(self._append, aligned(bias)))

    def _keep_only(self, kept: Tensor) -> None:
        drop = DropFinished(kept)
        self.mask, self.offsets, self.cache = drop(self.mask), drop(self.offsets), list(map(drop, self.cache))
        self.places = drop(self.places)
        contexts, sources = (_without_finished(layers, drop) for layers in zip(*self.memories, strict=True))
        self.memories = list(zip(contexts, sources, strict=True))

    def _make_room(self, steps: int) -> None:
        """Sweep out the slots that no beam descends from, which is most of them, and add empty ones."""
        is_dead = self.mask[:, 0].amax(1).isinf()  # (sentences, slots)
        self.used = int((~is_dead).sum(1).max())
        live = is_dead.to(torch.uint8).argsort(dim=1, stable=True)[:, : self.used]
        self.mask = self.mask.take_along_dim(live[:, None, None], dim=3)
        self.places = F.pad(self.places.gather(1, live), (0, steps * self.beam))
        for layer, cache in enumerate(self.cache):
            sentences, heads, _, slots, width = cache.shape
            if slots == 0:
                self.cache[layer] = cache.new_zeros(sentences, heads, 2, steps * self.beam, width)
                continue
            # The empty slots start as copies of the first, so that one gather makes the whole new cache.
            wanted = F.pad(live, (0, steps * self.beam))[:, None]
            starts = torch.arange(sentences * 2 * heads, device=cache.device).view(sentences, -1, 1) * slots
            rows = cache.view(-1, width).index_select(0, (starts + wanted).flatten())
            self.cache[layer] = rows.view(sentences, heads, 2, -1, width)

    def _append(self, bias: Tensor, layer: int, keys: Tensor, values: Tensor) -> Keys:
        cache, start = self.cache[layer], self.used - keys.size(2)
        cache[:, :, 0, start : self.used], cache[:, :, 1, start : self.used] = keys, values
        return Keys(cache[:, :, 0, : self.used], cache[:, :, 1, : self.used], bias, for_steps=True)


def _without_finished(layers: Sequence[Any], drop: DropFinished) -> list[Any]:
    """Drop finished sentences from each layer's `Keys`, if it has any. All layers have the same bias."""
    first = layers[0]
    bias = None if first is None or first.bias is None else aligned(first.bias[drop.kept])
    return [keys and Keys(drop(keys.keys), drop(keys.values), bias, for_steps=True) for keys in layers]
