"""Beam search that makes fairseq's choices, with a length limit for each sentence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from fairseq_docnmt.data.languages import EOS, PAD, UNK
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.members import Hypothesis, hypothesis
from fairseq_docnmt.search.steppers import Stepper, beam_rows

_BLOCK = 64


@dataclass(frozen=True)
class BeamSearch:
    beam: int
    types: int
    """The size of the target dictionary. Columns beyond it, the break symbol's, are never chosen."""
    min_length: int = 1
    length_penalty: float = 1.0
    unknown_penalty: float = 0.0
    forbidden: torch.Tensor | None = None
    """The ids of tokens that are never chosen."""

    def run(self, members: Sequence[Stepper], limits: Sequence[int], device: torch.device) -> list[list[Hypothesis]]:
        """Each sentence's hypotheses, best first, of at most its limit of tokens before EOS."""
        finished: list[list[Hypothesis]] = [[] for _ in limits]
        active = list(range(len(limits)))
        tokens = torch.full((len(active) * self.beam, 1), EOS, device=device)
        totals = torch.zeros(len(active), self.beam, 1, device=device)
        totals[:, 1:] = -math.inf  # All beams start alike, so only the first may grow.
        totals = totals.flatten(0, 1)  # (sentences * beam, time): the score after each token
        step = 0
        while active:
            log_probs = _log_mean_probability(members, tokens, self.types)
            at_limit = [place for place, sentence in enumerate(active) if limits[sentence] <= step]
            self._constrain(log_probs, step, at_limit)
            scores, parents, words = self._candidates(log_probs, totals[:, -1])  # (sentences, 2 * beam)
            ends = words.eq(EOS)
            self._finish(ends & scores.isfinite(), scores, parents, tokens, totals, [finished[s] for s in active])

            places = _compact([len(finished[s]) < self.beam and limits[s] > step for s in active])
            if not places:
                break
            # Each beam offers EOS once, so `beam` of the candidates always go on.
            chosen = ends.to(torch.uint8).argsort(dim=1, stable=True)[:, : self.beam]
            scores, parents, words = (values.gather(1, chosen) for values in (scores, parents, words))
            kept = None
            if len(places) < len(active):
                kept, active = torch.tensor(places, device=device), [active[place] for place in places]
                scores, parents, words = scores[kept], parents[kept], words[kept]
            rows = beam_rows(kept, parents)
            tokens = torch.cat([tokens[rows], words.view(-1, 1)], dim=1)
            totals = torch.cat([totals[rows], scores.view(-1, 1)], dim=1)
            for member in members:
                member.advance(kept, parents)
            step += 1
        if not all(finished):
            raise UserError("The model's scores are not numbers: its training diverged, or this precision overflows.")
        return [sorted(hypotheses, key=lambda found: -found["score"].item()) for hypotheses in finished]

    def _constrain(self, log_probs: torch.Tensor, step: int, at_limit: list[int]) -> None:
        by_sentence = log_probs.unflatten(0, (-1, self.beam))
        ending = by_sentence[at_limit, :, EOS].nan_to_num() if at_limit else None
        log_probs[:, PAD] = -math.inf
        if self.forbidden is not None:
            log_probs.index_fill_(1, self.forbidden, -math.inf)
        if self.unknown_penalty:
            log_probs[:, UNK] -= self.unknown_penalty
        if step < self.min_length:
            log_probs[:, EOS] = -math.inf
        if ending is not None:
            by_sentence[at_limit] = -math.inf
            by_sentence[at_limit, :, EOS] = ending

    def _candidates(self, log_probs: torch.Tensor, totals: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Each sentence's best continuations, as their scores, the beams that they continue, and their tokens."""
        count = 2 * self.beam
        whole = self.types // _BLOCK * _BLOCK
        if whole <= count * _BLOCK:
            scores, index = (log_probs + totals[:, None]).view(-1, self.beam * self.types).topk(count)
            return scores, index // self.types, index % self.types
        # The best tokens lie in the blocks with the highest maxima, and a maximum is far cheaper than a selection.
        maxima = log_probs[:, :whole].unflatten(1, (-1, _BLOCK)).amax(2)  # (sentences * beam, blocks)
        if whole < self.types:
            maxima = torch.cat([maxima, log_probs[:, whole:].amax(1, keepdim=True)], dim=1)
        blocks = maxima.size(1)
        best = (maxima + totals[:, None]).view(-1, self.beam * blocks).topk(count, sorted=False).indices
        parents = best // blocks  # (sentences, count)
        rows = torch.arange(len(best), device=best.device)[:, None] * self.beam + parents
        words = (best % blocks * _BLOCK)[:, :, None] + torch.arange(_BLOCK, device=best.device)
        values = log_probs[rows[:, :, None], words.clamp(max=self.types - 1)] + totals[rows][:, :, None]
        scores, index = values.masked_fill_(words >= self.types, -math.inf).flatten(1).topk(count)
        return scores, parents.gather(1, index // _BLOCK), words.flatten(1).gather(1, index).clamp(max=self.types - 1)

    def _finish(
        self,
        ends: torch.Tensor,
        scores: torch.Tensor,
        parents: torch.Tensor,
        tokens: torch.Tensor,
        totals: torch.Tensor,
        finished: list[list[Hypothesis]],
    ) -> None:
        """Store the hypotheses that end among each sentence's best `beam` candidates."""
        places, ranks = ends[:, : self.beam].nonzero(as_tuple=True)
        if len(places) == 0:
            return
        rows, final = places * self.beam + parents[places, ranks], scores[places, ranks]
        texts = F.pad(tokens[rows, 1:], (0, 1), value=EOS)
        positional = torch.cat([totals[rows], final[:, None]], dim=1).diff(dim=1)
        normalised = (final / texts.size(1) ** self.length_penalty).cpu()
        for place, *found in zip(places.tolist(), texts.cpu(), positional.cpu(), normalised, strict=True):
            if len(finished[place]) < self.beam:
                finished[place].append(hypothesis(*found))


def _log_mean_probability(members: Sequence[Stepper], tokens: torch.Tensor, types: int) -> torch.Tensor:
    def normalised(member: Stepper, softmax: Callable[..., torch.Tensor]) -> torch.Tensor:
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
