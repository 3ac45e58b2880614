"""Beam search whose whole step, for all members, is one CUDA graph.

A graph serves a power of two of sentences and a power of two of tokens, and is kept for later batches while there is
room. A batch moves to another graph when it outgrows this one, or when most of its sentences have finished. The host
reads each step's continuations, in one copy, and keeps the hypotheses.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.modules.graphs import record
from fairseq_docnmt.search.beam import Beams, BeamSearch
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.scorer import Continuations, Scorer
from fairseq_docnmt.search.static_steppers import StaticShapeStepper

LEAST_SENTENCES, LEAST_SIZE = 16, 32
_SHRINK_AT = 4
"""When only one row in so many is still in use."""
KEPT_SHARE = 0.25
"""Of a GPU's memory, for the tensors of all graphs. One graph is kept even if it is larger."""
KEPT_ON_HOST = 1 << 32
"""The same in bytes, without a GPU."""
_HOST = torch.device("cpu")


class _Graph(NamedTuple):
    states: list[dict[str, Tensor]]
    """The tensors that the graph reads and writes."""
    step: Callable[[], Tensor]
    """The recorded function is kept because it holds the graph's other inputs."""
    replay: Callable[[], Tensor]

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for state in self.states for tensor in state.values())


class _Step(StaticShapeStepper):
    """The search's own part of a step."""

    def __init__(
        self, search: BeamSearch, scorer: Scorer, beams: Beams, margins: Sequence[float], device: torch.device
    ) -> None:
        self.search, self.scorer, self.device = search, scorer, device
        self.state = {
            "latest": torch.full((len(beams.limits), search.beam), EOS, device=device),
            "totals": beams.totals.view(-1, search.beam).to(device, copy=True, non_blocking=True),
            "limits": torch.tensor(beams.limits).to(device, non_blocking=True),
            "step": torch.zeros(len(beams.limits), dtype=torch.long, device=device),
            "margins": torch.tensor(margins).to(device, non_blocking=True),
            "best ended": torch.full((len(beams.limits),), -math.inf, device=device),
        }

    def take(self) -> Tensor:
        search, state = self.search, self.state
        log_probs = self.scorer.log_probs(state["latest"].view(-1, 1))
        by_sentence, at_limit = log_probs.unflatten(0, (-1, search.beam)), (state["step"] >= state["limits"])[:, None]
        ending = by_sentence[:, :, EOS]
        too_soon = (state["step"] < search.min_length)[:, None]
        allowed = torch.where(at_limit, ending.nan_to_num(), ending.masked_fill(too_soon, -math.inf))
        by_sentence.masked_fill_(at_limit[:, :, None], -math.inf)
        ending.copy_(allowed)
        continuations = self.scorer.continuations(log_probs, state["totals"].flatten())
        if search.prune:
            previous = state["latest"].gather(1, continuations.parents)
            continuations, best_ended = search.pruned(
                continuations, previous, state["margins"], state["best ended"], state["step"] + 1
            )
            state["best ended"].copy_(best_ended)
        scores, parents, tokens = continuations.going_on(search.beam)
        state["totals"].copy_(scores)
        state["latest"].copy_(tokens)
        state["step"].add_(1)
        self.scorer.advance(None, parents)
        return torch.stack([values.double() for values in continuations])


class GraphedSearch:
    """The recorded graphs of one ensemble, whose weights are final."""

    def __init__(self) -> None:
        self.graphs: dict[Hashable, _Graph] = {}
        """From the least recently used to the latest."""
        self.pool: tuple[int, int] | None = None

    def run(
        self, search: BeamSearch, scorer: Scorer, limits: Sequence[int], margins: Sequence[float]
    ) -> list[list[Hypothesis]]:
        """Do what `BeamSearch.run` does, with a scorer whose steppers have static shapes."""
        parts = [cast(StaticShapeStepper, member.stepper) for member in scorer.members]
        beams, device = Beams(search, limits, _HOST), scorer.forbidden.device
        own, rows = _Step(search, scorer, beams, margins, device), torch.arange(len(limits))
        head_start, size = max(part.head_start for part in parts), max(part.least_size for part in parts)
        capacity, graph = 0, None
        while beams.active:
            needed = head_start + beams.step + 2  # Recording may take a second step.
            wanted = _power_of_two(len(rows), LEAST_SENTENCES)
            if graph is None or needed > size or wanted * _SHRINK_AT <= capacity:
                capacity, size = wanted, _power_of_two(max(needed, size), LEAST_SIZE)
                graph = None  # So that it can be dropped.
                self._resize(own, parts, rows[torch.arange(capacity).clamp(max=len(rows) - 1)], size)
                graph, rows = self._graph_for(own, [own, *parts]), torch.arange(len(rows))
            scores, parents, tokens = graph.replay().cpu()[:, rows]
            kept, _ = beams.extend(Continuations(scores.float(), parents.long(), tokens.long()))
            rows = rows if kept is None else rows[kept]
        for part in (own, *parts):  # A graph that holds them must not keep another's tensors alive.
            part.state = {}
        return beams.results()

    def _resize(self, own: _Step, parts: Sequence[StaticShapeStepper], rows: Tensor, size: int) -> None:
        rows = rows.to(own.device, non_blocking=True)
        unmoved = torch.arange(own.search.beam, device=own.device).expand(len(rows), -1)
        own.keep(rows)
        own.scorer.advance(rows, unmoved)
        for part in parts:
            part.grow(size)

    def _graph_for(self, own: _Step, parts: Sequence[StaticShapeStepper]) -> _Graph:
        """Find or record the graph for these shapes, and move the parts' state into its tensors."""
        tensors = [tensor for part in parts for tensor in part.state.values()]
        key = (own.search, *(tensor.shape for tensor in tensors))
        if graph := self.graphs.pop(key, None):
            torch._foreach_copy_([tensor for state in graph.states for tensor in state.values()], tensors)
        else:
            self._make_room(sum(tensor.nbytes for tensor in tensors), own.device)
            graph = self._record(own, parts)
        self.graphs[key] = graph
        _bind(parts, graph.states)
        return graph

    def _make_room(self, needed: int, device: torch.device) -> None:
        room: float = KEPT_ON_HOST
        if device.type == "cuda":
            room = KEPT_SHARE * torch.cuda.get_device_properties(device).total_memory
        while self.graphs and needed + sum(graph.nbytes for graph in self.graphs.values()) > room:
            del self.graphs[next(iter(self.graphs))]
        if not self.graphs and device.type == "cuda":  # A pool ends with its last graph.
            self.pool = torch.cuda.graph_pool_handle()

    def _record(self, own: _Step, parts: Sequence[StaticShapeStepper]) -> _Graph:
        """The graph takes over the parts' tensors. Recording takes steps, so those that a step spoils are put back."""
        states = [{name: tensor.contiguous() for name, tensor in part.state.items()} for part in parts]
        spoiled = []
        for part, state in zip(parts, states, strict=True):
            spoiled += [tensor for name, tensor in state.items() if name not in part.unspoiled]
        saved = [tensor.clone() for tensor in spoiled]

        def step() -> Tensor:
            before = [part.state for part in parts]
            _bind(parts, states)
            continuations = own.take()
            _bind(parts, before)
            return continuations

        replay = record(step, own.device, self.pool)
        torch._foreach_copy_(spoiled, saved)
        return _Graph(states, step, replay)


def _bind(parts: Sequence[StaticShapeStepper], states: Sequence[dict[str, Tensor]]) -> None:
    for part, state in zip(parts, states, strict=True):
        part.state = state


def _power_of_two(number: int, least: int) -> int:
    return max(least, 1 << (number - 1).bit_length())
