"""The one way from the decoders' features to the scores of the next token."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import EOS, UNK
from fairseq_docnmt.search.steppers import Stepper
from fairseq_docnmt.search.votes import Votes
from fairseq_docnmt.search.window_mixing import Mixing

_BLOCK = 64


class Continuations(NamedTuple):
    """Each sentence's best next tokens, best first. All three tensors are (sentences, continuations)."""

    scores: Tensor
    parents: Tensor
    """The beams that they continue."""
    tokens: Tensor

    def going_on(self, beam: int) -> "Continuations":
        """Return the best that do not end. Each beam offers EOS once, so of twice as many, `beam` always go on."""
        chosen = self.tokens.eq(EOS).to(torch.uint8).argsort(dim=1, stable=True)[:, :beam]
        return Continuations(*(values.gather(1, chosen) for values in self))


@dataclass
class Member:
    """A stepper of an ensemble, with its output layer and the order of its rows."""

    stepper: Stepper
    project: Callable[[Tensor], Tensor]
    sentences: int
    mix: Mixing | None = None
    """With a window, each sentence is followed by itself without context, so that both read the weights once."""
    models: int = 1
    """A stack of several models takes the whole batch once for each."""
    votes: Votes | None = None

    def distribution(self, tokens: Tensor, beam: int, temperature: float, as_log: bool) -> Tensor:
        """Return (models * sentences * beam, vocabulary), given the tokens so far as (sentences * beam, time)."""
        logits, features = self._logits(tokens.repeat(self.models, 1) if self.models > 1 else tokens, beam)
        if temperature != 1:
            logits = logits.float() / temperature
        # In place, a row stays in the processor's cache.
        is_reusable = logits.is_cpu and logits.dtype == torch.float32 and logits.is_contiguous()
        softmax: Callable[..., Tensor] = torch.log_softmax if as_log or self.votes else torch.softmax
        normalised = softmax(logits, 1, torch.float32, out=logits if is_reusable else None)
        if self.votes is None:
            return normalised
        log_probs = self.votes.add_to(normalised, features.repeat_interleave(len(tokens) // len(features), 0))
        return log_probs if as_log else log_probs.exp_()

    def _logits(self, tokens: Tensor, beam: int) -> tuple[Tensor, Tensor]:
        """Return the features too: with a window, those of the sentence alone, as a memory's matches are read."""
        if self.mix is None:
            features = self.stepper.features(tokens)
            logits = self.project(features)
        else:
            both = self.stepper.features(tokens.unflatten(0, (-1, beam)).repeat_interleave(2, dim=0).flatten(0, 1))
            both = both.unflatten(0, (len(tokens) // beam, 2, -1))
            logits, features = self.mix(both, self.project), both[:, 1].flatten(0, 1)
        return logits.repeat_interleave(beam, dim=0) if len(logits) < len(tokens) else logits, features

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        if self.votes:
            self.votes.advance(kept)
        if self.models > 1:
            if kept is not None:
                starts = torch.arange(0, self.models * self.sentences, self.sentences, device=kept.device)
                kept = (starts[:, None] + kept).flatten()
            self.sentences = len(parents)
            parents = parents.repeat(self.models, 1)
        if self.mix is not None:
            if kept is not None:
                kept = torch.stack([2 * kept, 2 * kept + 1], dim=1).flatten()
            parents = parents.repeat_interleave(2, dim=0)
        self.stepper.advance(kept, parents)


@dataclass(frozen=True)
class Scorer:
    """Projects each member's features, mixes its window, adds its votes, averages the members and masks tokens."""

    members: Sequence[Member]
    beam: int
    vocab_size: int
    """The size of the target dictionary. Columns beyond it, the break symbol's, are never chosen."""
    forbidden: Tensor
    """The ids of the tokens that are never chosen."""
    unknown_penalty: float = 0.0

    def log_probs(self, tokens: Tensor, temperature: float = 1.0) -> Tensor:
        """Return (sentences * beam, vocabulary), given the tokens so far as (sentences * beam, time)."""
        if len(self.members) == 1 and self.members[0].models == 1:
            log_probs = next(self._distributions(tokens, temperature, as_log=True))
        else:
            log_probs = log_of_mean(self._distributions(tokens, temperature, as_log=False))
        log_probs.index_fill_(1, self.forbidden, -math.inf)
        if self.unknown_penalty:
            log_probs[:, UNK].sub_(self.unknown_penalty)
        return log_probs

    def continuations(self, log_probs: Tensor, totals: Tensor) -> Continuations:
        """Add each beam's total to its `log_probs`, and turn the best columns into token ids."""
        count, size = 2 * self.beam, self.vocab_size
        whole = size // _BLOCK * _BLOCK
        if whole <= count * _BLOCK or not log_probs.is_cpu:  # A GPU pays for each operation, and little for its size.
            scores, index = (log_probs + totals[:, None]).view(-1, self.beam * size).topk(count)
            return Continuations(scores, index // size, index % size)
        # The best tokens lie in the blocks with the highest maxima, and a maximum is far cheaper than a selection.
        maxima = log_probs[:, :whole].unflatten(1, (-1, _BLOCK)).amax(2)  # (sentences * beam, blocks)
        if whole < size:
            maxima = torch.cat([maxima, log_probs[:, whole:].amax(1, keepdim=True)], dim=1)
        blocks = maxima.size(1)
        best = (maxima + totals[:, None]).view(-1, self.beam * blocks).topk(count, sorted=False).indices
        parents = best // blocks  # (sentences, count)
        rows = torch.arange(len(best))[:, None] * self.beam + parents
        columns = (best % blocks * _BLOCK)[:, :, None] + torch.arange(_BLOCK)  # (sentences, count, block)
        values = log_probs[rows[:, :, None], columns.clamp(max=size - 1)] + totals[rows][:, :, None]
        scores, index = values.masked_fill_(columns >= size, -math.inf).flatten(1).topk(count)
        tokens = columns.flatten(1).gather(1, index).clamp(max=size - 1)
        return Continuations(scores, parents.gather(1, index // _BLOCK), tokens)

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        """Pass the search's choice of beams to each stepper; see `Stepper.advance`."""
        for member in self.members:
            member.advance(kept, parents)

    def _distributions(self, tokens: Tensor, temperature: float, as_log: bool) -> Iterator[Tensor]:
        for member in self.members:
            normalised = member.distribution(tokens, self.beam, temperature, as_log)
            yield from normalised[:, : self.vocab_size].chunk(member.models)


def log_of_mean(probabilities: Iterator[Tensor]) -> Tensor:
    """Average the members' probabilities into the first tensor, one at a time, and return the log."""
    total, count = next(probabilities), 1
    for member in probabilities:
        total += member
        count += 1
    return total.div_(count).clamp_(min=torch.finfo(total.dtype).tiny).log_()
