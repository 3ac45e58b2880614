"""What a model's output layer sees as it reads a memory's matches."""

import math
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.data.examples import Example, Match
from fairseq_docnmt.data.languages import EOS, UNK
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.adapters import whole_weight
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.products import product
from fairseq_docnmt.modules.projections import FrozenProjections, Projections
from fairseq_docnmt.modules.quantised import quantises_by_row
from fairseq_docnmt.modules.repeatable_layers import RepeatableLayers
from fairseq_docnmt.search.batch import Batch, batches_by_length
from fairseq_docnmt.search.forced_reading import target_features
from fairseq_docnmt.search.members import device_of, format_of, int8_exceptions
from fairseq_docnmt.search.output_layer import output_layer_of

_KEPT_BYTES = 150_000_000
_BATCH_TOKENS, _SCORED_TOKENS = 640, 256
_PROBES, _PROBE_TOKENS, _RIDGE = 96, 15, 1.0


class MatchStates:
    """One model's states for the pairs that it has read. The latest are kept, so that each is read once."""

    def __init__(self, model: Model, project: Projections) -> None:
        """Reading is most of what a memory costs, and needs no precision. So it is done in int8 where that works."""
        self.model, self.layer = model, output_layer_of(model)
        self.weight = whole_weight(self.layer).detach()
        self._layers = PackedLayers(project)
        if quantises_by_row(self.weight):
            self._layers = RepeatableLayers(FrozenProjections(True, int8_exceptions(model)))
        self._kept: OrderedDict[tuple[bytes, bytes], Tensor] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def of(self, matches: Sequence[Match]) -> list[Tensor]:
        """Return (target tokens, width) for each match."""
        names = [(match.source.tobytes(), match.target.tobytes()) for match in matches]
        with self._lock:
            found = {name: self._kept[name] for name in names if name in self._kept}
        new = {name: match for name, match in zip(names, matches, strict=True) if name not in found}
        states = self.read([Example(match.source, match.target) for match in new.values()])
        # Three digits are enough to tell near from far, and bfloat16 cannot overflow.
        found.update(zip(new, (each.to(torch.bfloat16, copy=True) for each in states), strict=True))
        self._keep(found)
        return [found[name] for name in names]

    @torch.no_grad()
    def read(self, examples: Sequence[Example]) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        form = format_of(self.model)
        lengths = [max(len(form.source(each)), len(form.prefix(each)) + each.target_length) for each in examples]
        for places in batches_by_length(lengths, _BATCH_TOKENS, len(examples)):
            states = Batch([examples[place] for place in places]).longest_first(self._read_batch)
            found.update(zip(places, states, strict=True))
        return [found[place] for place in range(len(examples))]

    @torch.no_grad()
    def likelihoods(self, examples: Sequence[Example]) -> Tensor:
        states = torch.cat(self.read(examples))
        targets = torch.cat([torch.as_tensor(example.target) for example in examples]).to(states.device).long()
        losses = [
            F.cross_entropy(self._layers.project(rows, self.layer).float(), tokens, reduction="none")
            for rows, tokens in zip(states.split(_SCORED_TOKENS), targets.split(_SCORED_TOKENS), strict=True)
        ]
        return -torch.stack([own.sum() for own in torch.cat(losses).split([each.target_length for each in examples])])

    def directions(self, states: Tensor) -> Tensor:
        """Return unit vectors whose cosines say how alike two states are."""
        centre, whitening = self._whitening
        return F.normalize(product(states.float() - centre, whitening), dim=-1)

    def log_odds(self, states: Tensor, tokens: Tensor, rivals: Tensor) -> Tensor:
        """Return each state's log-odds for one token against another. The shapes are broadcast."""
        odds, bias = self.weight[tokens].float().sub_(self.weight[rivals]).mul_(states).sum(-1), self.layer.bias
        return odds if bias is None else odds + bias[tokens].float() - bias[rivals].float()

    def _read_batch(self, batch: Batch) -> Sequence[Tensor]:
        features = target_features(self.model, batch, self._layers)
        return features.split([example.target_length for example in batch.examples])

    def _keep(self, found: dict[tuple[bytes, bytes], Tensor]) -> None:
        with self._lock:
            for name, states in found.items():
                self._bytes += 0 if name in self._kept else states.nbytes
                self._kept[name] = states
                self._kept.move_to_end(name)
            while self._bytes > _KEPT_BYTES:
                self._bytes -= self._kept.popitem(last=False)[1].nbytes

    @cached_property
    def _whitening(self) -> tuple[Tensor, Tensor]:
        """A few channels dominate raw states. Random tokens show which as well as text does, and a memory may be tiny."""
        sample = torch.cat(self.read(self._probes())).float().cpu()
        centre, spread = sample.mean(0), sample.std(0).clamp(min=torch.finfo(torch.float16).tiny)
        variances, axes = torch.linalg.eigh(torch.cov(((sample - centre) / spread).T))
        whitening = axes / (variances + _RIDGE).sqrt() / spread[:, None]
        return centre.to(device_of(self.model)), whitening.T.contiguous().to(device_of(self.model))

    def _probes(self) -> list[Example]:
        """Return pairs of random tokens. Dictionaries start with the commonest, so those are drawn most."""
        random, model = np.random.default_rng(0), self.model
        length = min(_PROBE_TOKENS, *(most - 1 for most in format_of(model).budget[:2]))
        sides = []
        for size in (len(model.encoder.dictionary), len(self.weight)):
            ranks = np.exp(random.random((_PROBES, length)) * math.log(size - UNK)).astype(int)
            sides.append(np.pad(UNK + ranks, ((0, 0), (0, 1)), constant_values=EOS))
        return list(map(Example, *sides))
