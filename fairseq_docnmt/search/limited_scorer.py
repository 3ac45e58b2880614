"""A scorer that keeps each sentence within its `Limits`, in our search and in fairseq's."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from fairseq_docnmt.data.examples import Example, Limits, Tokens
from fairseq_docnmt.search.scorer import Scorer


class Rules:
    """One sentence's limits, indexed by what a hypothesis has written."""

    def __init__(self, limits: Limits, longest: int) -> None:
        self.limits, self.longest = limits, longest
        self._barred: dict[Tokens, list[int]] = defaultdict(list)
        for run in limits.forbidden:
            self._barred[run[:-1]].append(run[-1])
        self._lengths = {len(before) for before in self._barred}

    def only(self, written: Tokens) -> list[int]:
        """Return the tokens of which one must come next, if the hypothesis is not yet free."""
        start, choices = self.limits.start, self.limits.then_one_of
        if len(written) < len(start):
            return [start[len(written)]]
        begun = written[len(start) :]
        if any(begun[: len(choice)] == choice for choice in choices):
            return []
        return [choice[len(begun)] for choice in choices if choice[: len(begun)] == begun]

    def barred(self, written: Tokens) -> list[int]:
        barred: list[int] = []
        if self.limits.lifted_after is not None and len(written) >= self.limits.lifted_after:
            return barred
        for length in self._lengths:
            if length <= len(written):
                barred += self._barred.get(written[len(written) - length :], [])
        return barred


class LimitedScorer:
    """Masks tokens without normalising again, so that scores stay the model's own, and compare with a free search's."""

    def __init__(self, scorer: Scorer, examples: Sequence[Example], longest: Sequence[int]) -> None:
        self._scorer, self.beam, self.continuations = scorer, scorer.beam, scorer.continuations
        self._rules = [Rules(example.limits, most) for example, most in zip(examples, longest, strict=True)]

    def log_probs(self, tokens: Tensor, temperature: float = 1.0) -> Tensor:
        """Return (sentences * beam, vocabulary), given the tokens so far as (sentences * beam, time), led by EOS."""
        log_probs = self._scorer.log_probs(tokens, temperature)
        rows, columns = list[int](), list[int]()
        for row, written in enumerate(map(tuple, tokens[:, 1:].tolist())):
            rules = self._rules[row // self.beam]
            if len(written) >= rules.longest:  # It must be able to end.
                continue
            if allowed := rules.only(written):
                kept = log_probs[row, allowed]
                log_probs[row] = -math.inf
                log_probs[row, allowed] = kept
            else:
                barred = rules.barred(written)
                rows += [row] * len(barred)
                columns += barred
        log_probs[torch.tensor(rows, dtype=torch.long), torch.tensor(columns, dtype=torch.long)] = -math.inf
        return log_probs

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        if kept is not None:
            self._rules = [self._rules[place] for place in kept.tolist()]
        self._scorer.advance(kept, parents)


def within_limits(scorer: Scorer, examples: Sequence[Example], longest: Sequence[int]) -> Scorer | LimitedScorer:
    """`longest` has each sentence's most tokens before EOS."""
    return LimitedScorer(scorer, examples, longest) if any(example.limits for example in examples) else scorer
