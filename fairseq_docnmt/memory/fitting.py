"""Fitting a model's gate to a memory, in which each pair is a dev sentence for the rest."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from torch import Tensor

from fairseq_docnmt.data.examples import Example, Gate, Voters
from fairseq_docnmt.data.languages import EOS, UNK
from fairseq_docnmt.memory.index import Index
from fairseq_docnmt.memory.keys import digest, key_of
from fairseq_docnmt.memory.matches import MatchEncoder
from fairseq_docnmt.memory.selection import near_matches
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.phrases import ORDER
from fairseq_docnmt.search.votes import SAFE_GATE, Ballots, Electorate

LEAST_ENTRIES = 500
_MOST_TOKENS, _LONGEST, _ENTRIES_A_SENTENCE = 3500, 80, 10
_NEARBY_ROWS = 30
"""New text has no neighbours in the memory, so a held-out pair's may not vote for it."""
_PULL = 2.0
"""What it costs, in nats, to move a weight by 1 from the safe gate's. A small sample then changes little."""


def held_out(indexes: Sequence[Index], encoder: MatchEncoder) -> list[Example]:
    """Return a seeded sample of the memory's pairs, each with its matches among the others."""
    examples, tokens = [], 0
    for index, row in _drawn(indexes):
        source, target = encoder.ids(index[row])
        if len(target) > _LONGEST or not encoder.fit(source, target):
            continue
        key = key_of(index[row].source)
        if found := near_matches(key, indexes, partial(_is_hidden, index, row, digest(key))):
            examples.append(Example(source, target, voters=Voters(encoder.matches(found), ())))
            tokens += len(target)
        if tokens >= _MOST_TOKENS:
            break
    return examples


def fitted_gate(model: Model, examples: Sequence[Example]) -> Gate:
    """Return the gate under which these translations are likeliest."""
    if not examples:
        return SAFE_GATE
    with torch.no_grad():
        states = MatchStates(model, Projections())
        states.of([match for each in examples if each.voters for match in each.voters.matches if match.is_read])
        parts = [_evidence(states, *each) for each in zip(examples, states.read(examples), strict=True)]
    own, targets, *votes = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
    ballots, safe = Ballots(*votes), torch.tensor(SAFE_GATE)
    is_wrong = ballots.tokens.ne(targets[:, None])

    @torch.enable_grad()
    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        gate = torch.tensor(weights, requires_grad=True)
        odds = ballots.log_odds(gate)
        for_the_truth = torch.cat([own[:, None], odds.masked_fill(is_wrong, -1e4)], dim=1).logsumexp(1)
        loss = (F.softplus(odds.logsumexp(1)) - for_the_truth).sum() + _PULL * (gate - safe).square().sum()
        return loss.item(), torch.autograd.grad(loss, gate)[0].numpy()

    return tuple(minimize(loss_and_gradient, np.array(SAFE_GATE), jac=True, method="L-BFGS-B").x.round(3).tolist())


def _drawn(indexes: Sequence[Index]) -> Iterator[tuple[Index, int]]:
    starts = np.cumsum([0, *map(len, indexes)])
    count = min(starts[-1] // _ENTRIES_A_SENTENCE, _MOST_TOKENS)
    for place in np.random.default_rng(0).choice(starts[-1], count, replace=False):
        number = int(np.searchsorted(starts, place, side="right")) - 1
        yield indexes[number], int(place - starts[number])


def _is_hidden(own_index: Index, own_row: int, own_key: int, index: Index, row: int) -> bool:
    return index.facts[row, 0] == own_key or (index is own_index and abs(row - own_row) <= _NEARBY_ROWS)


def _evidence(states: MatchStates, example: Example, features: Tensor) -> tuple[Tensor, ...]:
    """Return, for each token that a model can write, its own log-probability, the token, and the votes at its place."""
    assert example.voters and example.target is not None
    targets, led = torch.as_tensor(example.target, device=features.device).long(), [EOS, *example.target.tolist()]
    log_probs = states.project(features, states.layer).log_softmax(1, torch.float32)
    written = [tuple(led[:end][-ORDER:]) for end in range(1, len(led))]
    ballots = Electorate(states, [example.voters.matches]).ballots(log_probs, features, written)
    return tuple(each[targets.ne(UNK)] for each in (log_probs.gather(1, targets[:, None])[:, 0], targets, *ballots))
