"""Beam search that makes fairseq's choices, with a length limit for each sentence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.data.languages import EOS, PAD, UNK
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.members import Hypothesis, hypothesis
from fairseq_docnmt.search.steppers import Stepper, beam_rows

_BLOCK = 64


class Candidates(NamedTuple):
    """Each sentence's best continuations, best first. All three are (sentences, candidates)."""

    scores: Tensor
    parents: Tensor
    """The beams that they continue."""
    words: Tensor

    def going_on(self, beam: int) -> "Candidates":
        """Each beam offers EOS once, so of twice as many candidates, `beam` always go on."""
        chosen = self.words.eq(EOS).to(torch.uint8).argsort(dim=1, stable=True)[:, :beam]
        return Candidates(*(values.gather(1, chosen) for values in self))


@dataclass(frozen=True)
class BeamSearch:
    beam: int
    types: int
    """The size of the target dictionary. Columns beyond it, the break symbol's, are never chosen."""
    min_length: int = 1
    length_penalty: float = 1.0
    unknown_penalty: float = 0.0
    forbidden: Tensor | None = None
    """The ids of tokens that are never chosen."""

    def run(self, members: Sequence[Stepper], limits: Sequence[int], device: torch.device) -> list[list[Hypothesis]]:
        """Each sentence's hypotheses, best first, of at most its limit of tokens before EOS."""
        beams = Beams(self, limits, device)
        while True:
            log_probs = self.log_probs(members, beams.tokens)
            self._constrain_length(log_probs, beams.step, beams.at_limit())
            kept, parents = beams.extend(self.candidates(log_probs, beams.totals[:, -1]))
            if not beams.active:
                return beams.results()
            for member in members:
                member.advance(kept, parents)

    def log_probs(self, members: Sequence[Stepper], tokens: Tensor) -> Tensor:
        log_probs = _log_mean_probability(members, tokens, self.types)
        log_probs[:, PAD].fill_(-math.inf)
        if self.forbidden is not None:
            log_probs.index_fill_(1, self.forbidden, -math.inf)
        if self.unknown_penalty:
            log_probs[:, UNK].sub_(self.unknown_penalty)
        return log_probs

    def candidates(self, log_probs: Tensor, totals: Tensor) -> Candidates:
        count = 2 * self.beam
        whole = self.types // _BLOCK * _BLOCK
        if whole <= count * _BLOCK or not log_probs.is_cpu:  # A GPU pays for each operation, and little for its size.
            scores, index = (log_probs + totals[:, None]).view(-1, self.beam * self.types).topk(count)
            return Candidates(scores, index // self.types, index % self.types)
        # The best tokens lie in the blocks with the highest maxima, and a maximum is far cheaper than a selection.
        maxima = log_probs[:, :whole].unflatten(1, (-1, _BLOCK)).amax(2)  # (sentences * beam, blocks)
        if whole < self.types:
            maxima = torch.cat([maxima, log_probs[:, whole:].amax(1, keepdim=True)], dim=1)
        blocks = maxima.size(1)
        best = (maxima + totals[:, None]).view(-1, self.beam * blocks).topk(count, sorted=False).indices
        parents = best // blocks  # (sentences, count)
        rows = torch.arange(len(best))[:, None] * self.beam + parents
        words = (best % blocks * _BLOCK)[:, :, None] + torch.arange(_BLOCK)
        values = log_probs[rows[:, :, None], words.clamp(max=self.types - 1)] + totals[rows][:, :, None]
        scores, index = values.masked_fill_(words >= self.types, -math.inf).flatten(1).topk(count)
        words = words.flatten(1).gather(1, index).clamp(max=self.types - 1)
        return Candidates(scores, parents.gather(1, index // _BLOCK), words)

    def _constrain_length(self, log_probs: Tensor, step: int, at_limit: list[int]) -> None:
        by_sentence = log_probs.unflatten(0, (-1, self.beam))
        ending = by_sentence[at_limit, :, EOS].nan_to_num() if at_limit else None
        if step < self.min_length:
            log_probs[:, EOS] = -math.inf
        if ending is not None:
            by_sentence[at_limit] = -math.inf
            by_sentence[at_limit, :, EOS] = ending


class Beams:
    """What a search has written so far."""

    def __init__(self, search: BeamSearch, limits: Sequence[int], device: torch.device) -> None:
        self.beam, self.length_penalty, self.limits, self.step = search.beam, search.length_penalty, limits, 0
        self.finished: list[list[Hypothesis]] = [[] for _ in limits]
        self.active = list(range(len(limits)))
        """The sentences that go on, in the order of their rows."""
        self.tokens = torch.full((len(limits) * self.beam, 1), EOS, device=device)
        self.totals = torch.zeros(len(limits) * self.beam, 1, device=device)
        """(sentences * beam, time): the score after each token."""
        self.totals.view(-1, self.beam)[:, 1:] = -math.inf  # All beams start alike, so only the first may grow.

    def at_limit(self) -> list[int]:
        return [place for place, sentence in enumerate(self.active) if self.limits[sentence] <= self.step]

    def extend(self, candidates: Candidates) -> tuple[Tensor | None, Tensor]:
        """Take a step. Returns the arguments of `Stepper.advance`."""
        self._finish(candidates)
        places = _compact([len(self.finished[s]) < self.beam and self.limits[s] > self.step for s in self.active])
        (scores, parents, words), kept = candidates.going_on(self.beam), None
        if len(places) < len(self.active):
            kept = torch.tensor(places, dtype=torch.long, device=scores.device)
            self.active = [self.active[place] for place in places]
            scores, parents, words = scores[kept], parents[kept], words[kept]
        rows = beam_rows(kept, parents)
        self.tokens = torch.cat([self.tokens[rows], words.view(-1, 1)], dim=1)
        self.totals = torch.cat([self.totals[rows], scores.view(-1, 1)], dim=1)
        self.step += 1
        return kept, parents

    def results(self) -> list[list[Hypothesis]]:
        if not all(self.finished):
            raise UserError("The model's scores are not numbers: its training diverged, or this precision overflows.")
        return [sorted(hypotheses, key=lambda found: -found["score"].item()) for hypotheses in self.finished]

    def _finish(self, candidates: Candidates) -> None:
        """Store the hypotheses that end among each sentence's best `beam` candidates."""
        scores, parents, words = (values[:, : self.beam] for values in candidates)
        places, ranks = (words.eq(EOS) & scores.isfinite()).nonzero(as_tuple=True)
        if len(places) == 0:
            return
        rows, final = places * self.beam + parents[places, ranks], scores[places, ranks]
        texts = F.pad(self.tokens[rows, 1:], (0, 1), value=EOS)
        positional = torch.cat([self.totals[rows], final[:, None]], dim=1).diff(dim=1)
        normalised = (final / texts.size(1) ** self.length_penalty).cpu()
        for place, *found in zip(places.tolist(), texts.cpu(), positional.cpu(), normalised, strict=True):
            if len(finished := self.finished[self.active[place]]) < self.beam:
                finished.append(hypothesis(*found))


def _log_mean_probability(members: Sequence[Stepper], tokens: Tensor, types: int) -> Tensor:
    def normalised(member: Stepper, softmax: Callable[..., Tensor]) -> Tensor:
        logits = member.logits(tokens)
        # In place, a row stays in the processor's cache.
        is_reusable = logits.is_cpu and logits.dtype == torch.float32 and logits.is_contiguous()
        return softmax(logits, 1, torch.float32, out=logits if is_reusable else None)[:, :types]

    first, *others = members
    if not others:
        return normalised(first, torch.log_softmax)
    total = normalised(first, torch.softmax)
    for member in others:
        total += normalised(member, torch.softmax)
    return total.div_(len(members)).clamp_(min=torch.finfo(total.dtype).tiny).log_()


def _compact(goes_on: list[bool]) -> list[int]:
    """The places that go on. The last ones fill the gaps, so that most sentences, and their caches, stay put."""
    size = sum(goes_on)
    movers = (place for place in range(size, len(goes_on)) if goes_on[place])
    return [place if goes_on[place] else next(movers) for place in range(size)]
