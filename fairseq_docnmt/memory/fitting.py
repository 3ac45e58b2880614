"""Fitting a model's gate to a memory, in which each pair is a dev sentence for the rest."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fairseq_docnmt.data.examples import Example, Gate
from fairseq_docnmt.data.languages import UNK
from fairseq_docnmt.memory.index import Index
from fairseq_docnmt.memory.keys import digest, key_of
from fairseq_docnmt.memory.matches import MatchEncoder
from fairseq_docnmt.memory.selection import near_matches
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.projections import Projections
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.forced_reading import target_features
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.votes import SAFE_GATE, Ballots, Electorate

LEAST_ENTRIES = 500
_MOST_TOKENS, _LONGEST, _ENTRIES_A_SENTENCE = 3500, 80, 10
_NEARBY_ROWS = 30
"""New text has no neighbours in the memory, so a held-out pair's may not vote for it."""
_PULL = 1.5
"""What it costs, in nats, to move a weight by 1 from the safe gate's. A small sample then changes little."""
_OWN_RIVALS, _TEMPERATURE, _LOST_ANYWAY = 4, 0.4, 0.05
"""A search takes the best token, so the fit is to sharpened scores, in which a hopeless token weighs little."""


def held_out(indexes: Sequence[Index], encoder: MatchEncoder) -> list[Example]:
    """Return a seeded sample of the memory's pairs, each with its matches among the others."""
    examples, tokens = [], 0
    for index, row in _drawn(indexes):
        own, key = encoder.match(index[row]), key_of(index[row].source)
        if own is None or len(own.target) > _LONGEST:
            continue
        if voters := encoder.voters(near_matches(key, indexes, partial(_is_hidden, index, row, digest(key)))):
            examples.append(Example(own.source, own.target, voters=voters))
            tokens += len(own.target)
        if tokens >= _MOST_TOKENS:
            break
    return examples


def fitted_gate(model: Model, examples: Sequence[Example]) -> Gate:
    """Return the gate under which the translator's token most often comes first."""
    if not examples:
        return SAFE_GATE
    from scipy.optimize import minimize  # A run that fits no gate should not wait for scipy.

    with torch.no_grad():
        states = MatchStates(model, Projections())
        states.of([match for each in examples if each.voters for match in each.voters.matches])
        parts = [_evidence(states, example) for example in examples]
    targets, rivals, own, *votes = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
    ballots, safe = Ballots(*votes), torch.tensor(SAFE_GATE)
    is_repeated = rivals[:, :, None].eq(rivals[:, None]).tril(-1).any(2)
    is_against, is_right = rivals[:, :, None].ne(ballots.tokens[:, None]), rivals.eq(targets[:, None])

    @torch.enable_grad()
    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        gate = torch.tensor(weights, requires_grad=True)
        scores = torch.logaddexp(own, ballots.log_odds(gate)[:, None].masked_fill(is_against, -1e4).logsumexp(2))
        wins = (scores / _TEMPERATURE).masked_fill(is_repeated, -torch.inf).softmax(1).mul(is_right).sum(1)
        loss = _PULL * (gate - safe).square().sum() - (wins + _LOST_ANYWAY).log().sum()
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


def _evidence(states: MatchStates, example: Example) -> tuple[Tensor, ...]:
    """Return each token that a model can write, those that may come first at its place, their scores, and the votes."""
    assert example.voters and example.target is not None
    features = target_features(states.model, Batch([example]), PackedLayers())
    targets = torch.as_tensor(example.target, device=features.device)
    log_probs = Projections()(features, states.layer).log_softmax(1, torch.float32)
    ballots = Electorate(states, [example.voters]).ballots(log_probs, features)
    rivals = torch.cat([log_probs.topk(_OWN_RIVALS).indices, ballots.tokens], dim=1)
    own = log_probs.gather(1, rivals).clamp(min=-1e4)
    return tuple(each[targets.ne(UNK)] for each in (targets, rivals, own, *ballots))
