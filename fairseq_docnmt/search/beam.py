"""Beam search that makes fairseq's choices, with a length limit for each sentence."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.limited_scorer import LimitedScorer
from fairseq_docnmt.search.members import hypothesis
from fairseq_docnmt.search.scorer import Continuations, Scorer
from fairseq_docnmt.search.steppers import beam_rows

_SHARE_ONCE_MET = 0.08
"""Of the margin: what is left of it between hypotheses that have met again."""


@dataclass(frozen=True)
class BeamSearch:
    beam: int
    min_length: int = 1
    length_penalty: float = 1.0
    prune: float = 0.0
    """A hypothesis is dropped once it is so many nats behind its sentence's best. With 0, none is."""

    def run(
        self, scorer: Scorer | LimitedScorer, limits: Sequence[int], margins: Sequence[float], device: torch.device
    ) -> list[list[Hypothesis]]:
        """Return each sentence's hypotheses, best first, of at most its limit of tokens before EOS."""
        beams, allowed = Beams(self, limits, device), torch.tensor(margins, device=device)
        best_ended = torch.full_like(allowed, -math.inf)
        while True:
            log_probs = scorer.log_probs(beams.tokens)
            self._constrain_length(log_probs, beams.step, beams.at_limit())
            found = scorer.continuations(log_probs, beams.totals[:, -1])
            if self.prune:
                previous = beams.tokens[:, -1].view(-1, self.beam).gather(1, found.parents)
                found, best_ended = self.pruned(found, previous, allowed, best_ended, beams.step + 1)
            kept, parents = beams.extend(found)
            if not beams.active:
                return beams.results()
            scorer.advance(kept, parents)
            if kept is not None and self.prune:
                allowed, best_ended = allowed[kept], best_ended[kept]

    def margins(self, examples: Sequence[Example]) -> list[float]:
        """Return how far each sentence's hypotheses may lag."""
        return [math.inf if example.keeps_its_beam else float(self.prune) for example in examples]

    def pruned(
        self, found: Continuations, previous: Tensor, margins: Tensor, best_ended: Tensor, lengths: Tensor | int
    ) -> tuple[Continuations, Tensor]:
        """Give no score to continuations that lag, and return `best_ended` with any that end here. No shape changes.

        `previous` has the token before each continuation's. `best_ended` has each sentence's best final score, which
        stands for the total that would match it at this length.
        """
        scores, scale = found.scores, lengths**self.length_penalty
        lags = torch.maximum(scores[:, 0], best_ended * scale)[:, None] - scores
        # Two that end in the same two tokens will go on alike, so the one behind would take a row and never catch up.
        have_met = found.tokens[:, :, None].eq(found.tokens[:, None]) & previous[:, :, None].eq(previous[:, None])
        behind_its_like = scores[:, None].masked_fill(~have_met, -math.inf).amax(2) - scores
        is_dropped = torch.maximum(lags, behind_its_like / _SHARE_ONCE_MET) > margins[:, None]
        scores, order = scores.masked_fill(is_dropped, -math.inf).sort(dim=1, descending=True, stable=True)
        found = Continuations(scores, found.parents.gather(1, order), found.tokens.gather(1, order))
        ending = scores[:, : self.beam].masked_fill(found.tokens[:, : self.beam].ne(EOS), -math.inf)
        return found, torch.maximum(best_ended, ending.amax(1) / scale)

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
        self.is_pruned = bool(search.prune)
        self.finished: list[list[Hypothesis]] = [[] for _ in limits]
        self.active = list(range(len(limits)))
        """The sentences that go on, in the order of their rows."""
        self.tokens = torch.full((len(limits) * self.beam, 1), EOS, device=device)
        self.totals = torch.zeros(len(limits) * self.beam, 1, device=device)
        """(sentences * beam, time): the score after each token."""
        self.totals.view(-1, self.beam)[:, 1:] = -math.inf  # All beams start alike, so only the first may grow.

    def at_limit(self) -> list[int]:
        return [place for place, sentence in enumerate(self.active) if self.limits[sentence] <= self.step]

    def extend(self, continuations: Continuations) -> tuple[Tensor | None, Tensor]:
        """Take a step. Returns the arguments of `Stepper.advance`."""
        self._finish(continuations)
        (scores, parents, tokens), kept = continuations.going_on(self.beam), None
        goes_on = [len(self.finished[s]) < self.beam and self.limits[s] > self.step for s in self.active]
        if self.is_pruned:
            goes_on = list(map(operator.and_, goes_on, scores[:, 0].isfinite().tolist()))
        places = _compact(goes_on)
        if len(places) < len(self.active):
            kept = torch.tensor(places, dtype=torch.long, device=scores.device)
            self.active = [self.active[place] for place in places]
            scores, parents, tokens = scores[kept], parents[kept], tokens[kept]
        rows = beam_rows(kept, parents)
        self.tokens = torch.cat([self.tokens[rows], tokens.view(-1, 1)], dim=1)
        self.totals = torch.cat([self.totals[rows], scores.view(-1, 1)], dim=1)
        self.step += 1
        return kept, parents

    def results(self) -> list[list[Hypothesis]]:
        return best_first(self.finished)

    def _finish(self, continuations: Continuations) -> None:
        """Store the hypotheses that end among each sentence's best `beam` continuations."""
        scores, parents, tokens = (values[:, : self.beam] for values in continuations)
        places, ranks = (tokens.eq(EOS) & scores.isfinite()).nonzero(as_tuple=True)
        if len(places) == 0:
            return
        rows, final = places * self.beam + parents[places, ranks], scores[places, ranks]
        texts = F.pad(self.tokens[rows, 1:], (0, 1), value=EOS)
        positional = torch.cat([self.totals[rows], final[:, None]], dim=1).diff(dim=1)
        normalised = (final / texts.size(1) ** self.length_penalty).cpu()
        for place, *found in zip(places.tolist(), texts.cpu(), positional.cpu(), normalised, strict=True):
            if len(finished := self.finished[self.active[place]]) < self.beam:
                finished.append(hypothesis(*found))


def best_first(finished: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
    if not all(finished):
        raise UserError("The model's scores are not numbers: its training diverged, or this precision overflows.")
    return [sorted(hypotheses, key=lambda found: -found["score"].item()) for hypotheses in finished]


def _compact(goes_on: list[bool]) -> list[int]:
    """Return the places that go on. The last ones fill the gaps, so that most sentences, and their caches, stay put."""
    size = sum(goes_on)
    movers = (place for place in range(size, len(goes_on)) if goes_on[place])
    return [place if goes_on[place] else next(movers) for place in range(size)]
