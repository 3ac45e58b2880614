"""Decoding steps of fixed shapes that change their state in place, as a CUDA graph requires.

Each takes over from the usual stepper once that has read the source and any earlier output.
"""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.modules.packing import Keys
from fairseq_docnmt.search.fconv_stepper import FConvStepper
from fairseq_docnmt.search.transformer_stepper import TransformerStepper


class Growth(NamedTuple):
    """How a tensor is padded to hold more tokens."""

    axis: int
    fill: float = 0
    per_token: int = 1


class Fixed:
    """All that depends on the batch is in `state`, whose tensors have one row a sentence."""

    state: dict[str, Tensor]
    growths: dict[str, Growth] = {}
    least_size = 0
    """The tokens that its source needs."""
    head_start = 0
    """The room, in steps, that earlier output takes."""

    def keep(self, sentences: Tensor) -> None:
        self.state = {name: tensor.index_select(0, sentences) for name, tensor in self.state.items()}

    def grow(self, size: int) -> None:
        """Make room for `size` tokens, of source and of output."""
        self.state = {
            name: _padded(tensor, size, self.growths[name]) if name in self.growths else tensor
            for name, tensor in self.state.items()
        }

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        if kept is not None:
            self.keep(kept)
        self._reorder(parents)

    def _reorder(self, parents: Tensor) -> None:
        raise NotImplementedError


class FixedTransformerStepper(Fixed):
    def __init__(self, usual: TransformerStepper) -> None:
        self.usual, beam, sentences = usual, usual.beam, len(usual.mask)
        self.state = {
            "forced": usual.first_tokens.view(-1, beam),
            "offsets": usual.offsets,
            "slots": torch.arange(usual.used, usual.used + beam, device=usual.mask.device).repeat(sentences, 1),
            "mask": usual.mask,
            "places": usual.places,
            "cache": torch.stack(usual.cache, dim=1),
        }
        self.growths = {"mask": Growth(3, -math.inf, beam), "places": Growth(1, 0, beam), "cache": Growth(4, 0, beam)}
        self.head_start = -(-usual.used // beam)
        for name, layers in zip(("context", "source"), zip(*usual.memories, strict=True), strict=True):
            if first := layers[0]:
                time = first.keys.size(2)
                self.state[name] = torch.stack([part for keys in layers for part in keys[:2]], dim=1)
                self.state[f"{name} bias"] = (
                    first.keys.new_zeros(sentences, 1, 1, time) if first.bias is None else first.bias
                )
                self.growths |= {name: Growth(3), f"{name} bias": Growth(3, -math.inf)}
                self.least_size = max(self.least_size, time)
        usual.cache, usual.memories = [], []

    def logits(self, tokens: Tensor) -> Tensor:
        state, usual = self.state, self.usual
        latest = torch.where(state["forced"].flatten() == PAD, tokens[:, -1], state["forced"].flatten())
        slots, place = state["slots"][0], state["offsets"][:, None]
        bias = state["mask"].index_copy_(3, slots, usual.own_slot.expand(len(place), 1, -1, -1))
        if usual.relative_bias is not None:
            places = state["places"].index_copy_(1, slots, place.expand(-1, usual.beam))
            bias = usual.with_distances(bias, places - place)
        memories = [
            (self._keys("context", layer) if "context" in state else None, self._keys("source", layer))
            for layer in range(state["cache"].size(1))
        ]
        logits = usual.run(latest, state["offsets"], memories, partial(self._append, bias))
        state["forced"].fill_(PAD)
        state["offsets"].add_(1)
        state["slots"].add_(usual.beam)
        return logits

    def _keys(self, name: str, layer: int) -> Keys:
        return Keys(self.state[name][:, 2 * layer], self.state[name][:, 2 * layer + 1], self.state[f"{name} bias"])

    def _append(self, bias: Tensor, layer: int, keys: Tensor, values: Tensor) -> Keys:
        cache, slots = self.state["cache"][:, layer], self.state["slots"][0]
        return Keys(cache[:, :, 0].index_copy_(2, slots, keys), cache[:, :, 1].index_copy_(2, slots, values), bias)

    def _reorder(self, parents: Tensor) -> None:
        mask = self.state["mask"]
        mask.copy_(mask.gather(2, parents[:, None, :, None].expand_as(mask)))


class FixedFConvStepper(Fixed):
    growths = {"keys": Growth(2), "values": Growth(1), "bias": Growth(2, -math.inf)}

    def __init__(self, usual: FConvStepper) -> None:
        self.usual, self.least_size = usual, usual.keys.size(2)
        self.layers = [f"earlier {layer}" for layer in range(len(usual.earlier))]
        self.state = {
            "keys": usual.keys,
            "values": usual.values,
            "bias": usual.bias,
            "place": usual.parent_of.new_full((len(usual.keys),), PAD + 1),
            **{
                name: rows.unflatten(0, (-1, usual.beam)) for name, rows in zip(self.layers, usual.earlier, strict=True)
            },
        }

    def logits(self, tokens: Tensor) -> Tensor:
        state, usual = self.state, self.usual
        usual.keys, usual.values, usual.bias = state["keys"], state["values"], state["bias"]
        usual.earlier = [state[name].flatten(0, 1) for name in self.layers]
        usual.parent_of = torch.arange(len(tokens), device=tokens.device)
        positions = usual.decoder.embed_positions.weight
        logits = usual.run(tokens[:, -1], positions.index_select(0, state["place"][:1].clamp(max=len(positions) - 1)))
        for earlier, latest in zip(usual.earlier, usual.inputs, strict=True):
            earlier.copy_(torch.cat([earlier, latest[:, None]], dim=1)[:, 1:])
        state["place"].add_(1)
        return logits

    def _reorder(self, parents: Tensor) -> None:
        for earlier in map(self.state.__getitem__, self.layers):
            earlier.copy_(earlier.gather(1, parents[:, :, None, None].expand_as(earlier)))


def _padded(tensor: Tensor, size: int, growth: Growth) -> Tensor:
    shape = list(tensor.shape)
    shape[growth.axis] = size * growth.per_token - shape[growth.axis]
    return torch.cat([tensor, tensor.new_full(shape, growth.fill)], growth.axis) if shape[growth.axis] else tensor
