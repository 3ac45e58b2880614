"""Decoding steps of static shapes that change their state in place, as a CUDA graph requires.

Each takes over from the eager stepper once that has read the source and any earlier output.
"""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.modules.packing import Keys
from fairseq_docnmt.search.fconv_stepper import FConvStepper
from fairseq_docnmt.search.steppers import Stepper
from fairseq_docnmt.search.transformer_stepper import TransformerStepper


class Growth(NamedTuple):
    """How a tensor is padded to hold more tokens."""

    axis: int
    fill: float = 0
    per_token: int = 1


class StaticShapeStepper:
    """A stepper that keeps all that depends on the batch in `state`, whose tensors have one row a sentence."""

    state: dict[str, Tensor]
    growths: dict[str, Growth] = {}
    unspoiled: tuple[str, ...] = ()
    """The tensors that a step leaves alone, or writes only where the step after it would write again."""
    least_size = 0
    """The number of tokens that the source needs."""
    head_start = 0
    """The room, in steps, that earlier output takes."""

    def keep(self, sentences: Tensor) -> None:
        self.state = {name: tensor.index_select(0, sentences) for name, tensor in self.state.items()}

    def grow(self, size: int) -> None:
        """Make room for `size` tokens, of source and of output."""
        self.state = self.state | {name: _padded(self.state[name], size, how) for name, how in self.growths.items()}

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        if kept is not None:
            self.keep(kept)
        self._reorder(parents)

    def _reorder(self, parents: Tensor) -> None:
        raise NotImplementedError


class StaticTransformerStepper(StaticShapeStepper):
    unspoiled = ("cache", "source", "context")

    def __init__(self, eager: TransformerStepper) -> None:
        self.eager, beam, sentences = eager, eager.beam, len(eager.mask)
        self.state = {
            "forced": eager.first_tokens.view(-1, beam),
            "offsets": eager.offsets,
            "slots": torch.arange(eager.used, eager.used + beam, device=eager.mask.device).repeat(sentences, 1),
            "mask": eager.mask,
            "places": eager.places,
            "cache": torch.stack(eager.cache, dim=1),
        }
        self.growths = {"mask": Growth(3, -math.inf, beam), "places": Growth(1, 0, beam), "cache": Growth(4, 0, beam)}
        self.head_start = -(-eager.used // beam)
        for name, layers in zip(("context", "source"), zip(*eager.memories, strict=True), strict=True):
            if first := layers[0]:
                time = first.keys.size(2)
                self.state[name] = torch.stack([part for keys in layers for part in keys[:2]], dim=1)
                no_bias = first.keys.new_zeros(sentences, 1, 1, time)
                self.state[f"{name} bias"] = no_bias if first.bias is None else first.bias
                self.growths |= {name: Growth(3), f"{name} bias": Growth(3, -math.inf)}
                self.least_size = max(self.least_size, time)
        eager.cache, eager.memories = [], []

    def features(self, tokens: Tensor) -> Tensor:
        state, eager = self.state, self.eager
        latest = torch.where(state["forced"].flatten() == PAD, tokens[:, -1], state["forced"].flatten())
        slots, place = state["slots"][0], state["offsets"][:, None]
        bias = state["mask"].index_copy_(3, slots, eager.own_slot.expand(len(place), 1, -1, -1))
        if eager.relative_bias is not None:
            places = state["places"].index_copy_(1, slots, place.expand(-1, eager.beam))
            bias = eager.with_distances(bias, places - place)
        memories = [
            (self._keys("context", layer) if "context" in state else None, self._keys("source", layer))
            for layer in range(state["cache"].size(1))
        ]
        features = eager.run(latest, state["offsets"], memories, partial(self._append, bias))
        state["forced"].fill_(PAD)
        state["offsets"].add_(1)
        state["slots"].add_(eager.beam)
        return features

    def _keys(self, name: str, layer: int) -> Keys:
        return Keys(self.state[name][:, 2 * layer], self.state[name][:, 2 * layer + 1], self.state[f"{name} bias"])

    def _append(self, bias: Tensor, layer: int, keys: Tensor, values: Tensor) -> Keys:
        cache, slots = self.state["cache"][:, layer], self.state["slots"][0]
        return Keys(cache[:, :, 0].index_copy_(2, slots, keys), cache[:, :, 1].index_copy_(2, slots, values), bias)

    def _reorder(self, parents: Tensor) -> None:
        mask = self.state["mask"]
        mask.copy_(mask.gather(2, parents[:, None, :, None].expand_as(mask)))


class StaticFConvStepper(StaticShapeStepper):
    growths = {"keys": Growth(2), "values": Growth(1), "bias": Growth(2, -math.inf)}
    unspoiled = ("keys", "values")

    def __init__(self, eager: FConvStepper) -> None:
        self.eager, self.least_size = eager, eager.keys.size(2)
        self.layers = [f"earlier {layer}" for layer in range(len(eager.earlier))]
        place = eager.parent_of.new_full((len(eager.keys),), PAD + 1)
        self.state = {"keys": eager.keys, "values": eager.values, "bias": eager.bias, "place": place}
        for name, rows in zip(self.layers, eager.earlier, strict=True):
            self.state[name] = rows.unflatten(0, (-1, eager.beam))

    def features(self, tokens: Tensor) -> Tensor:
        state, eager = self.state, self.eager
        eager.keys, eager.values, eager.bias = state["keys"], state["values"], state["bias"]
        eager.earlier = [state[name].flatten(0, 1) for name in self.layers]
        eager.parent_of = torch.arange(len(tokens), device=tokens.device)
        positions = eager.decoder.embed_positions.weight
        features = eager.run(tokens[:, -1], positions.index_select(0, state["place"][:1].clamp(max=len(positions) - 1)))
        for earlier, latest in zip(eager.earlier, eager.inputs, strict=True):
            earlier.copy_(torch.cat([earlier, latest[:, None]], dim=1)[:, 1:])
        state["place"].add_(1)
        return features

    def _reorder(self, parents: Tensor) -> None:
        for earlier in map(self.state.__getitem__, self.layers):
            earlier.copy_(earlier.gather(1, parents[:, :, None, None].expand_as(earlier)))


def with_static_shapes(eager: Stepper) -> StaticTransformerStepper | StaticFConvStepper:
    if isinstance(eager, FConvStepper):
        return StaticFConvStepper(eager)
    assert isinstance(eager, TransformerStepper), "fairseq's own decoders cannot be recorded"
    return StaticTransformerStepper(eager)


def _padded(tensor: Tensor, size: int, growth: Growth) -> Tensor:
    shape = list(tensor.shape)
    shape[growth.axis] = size * growth.per_token - shape[growth.axis]
    return torch.cat([tensor, tensor.new_full(shape, growth.fill)], growth.axis) if shape[growth.axis] else tensor
