"""A memory's votes for the next token, as one term of a member's scores (after Dai et al. 2023).

The model reads a sentence's matches. At each step, those of its states there that lie nearest vote for the tokens that
the translator wrote next. A gate weighs each vote's signs into log-odds against the model's own distribution.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_docnmt.data.examples import Gate, Voters
from fairseq_docnmt.data.languages import UNK
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.steppers import DropFinished

_SAFE_WEIGHTS = {
    "bias": -3.3,
    "closeness": 4.8,
    "lag behind the closest": 2.0,
    "own log-probability": 0.15,
    "own confidence": -1.0,
    "drop from the match's source to this one": 0.3,
    "is the model's choice": -0.5,
}
SAFE_GATE: Gate = tuple(_SAFE_WEIGHTS.values())
"""For a memory that is too small to fit its own."""

_NEAREST_STATES = 6
_LOWEST, _NEVER = -20.0, -1e4
_CHANGED_MEANING, _STEEPNESS = -4.0, 3.0
"""If a token's odds against the model's choice are so many nats lower here than in its match, the sources differ in it."""
_FAMILIAR, _STRANGE, _MOST_CAUTION, _SAME_PHRASE = 0.6, 0.48, 30.0, 0.8
"""A gate is fitted to sentences like the memory's own. For a strange one, only states in the same phrase may count."""


class Ballots(NamedTuple):
    """The votes at some places."""

    tokens: Tensor
    """(places, votes)"""
    signs: Tensor
    """(places, votes, the length of a gate)"""
    vetoes: Tensor
    """(places, votes): log-odds that are added whatever the gate is, since a fit sees no changed meaning and no strange text."""

    def log_odds(self, gates: Tensor) -> Tensor:
        """`gates` is one gate, or one for each place."""
        return (self.signs * gates[..., None, :]).sum(2) + self.vetoes


class Nearest(NamedTuple):
    """The matches' states that lie nearest to some places."""

    tokens: Tensor
    """(places, votes): what the translator wrote next."""
    closeness: Tensor
    """(places, votes)"""
    states: Tensor
    """(places, votes, width)"""
    caution: Tensor
    """(places)"""


class Electorate:
    """The matches of a batch of sentences, as one model has read them."""

    def __init__(self, states: MatchStates, voters: Sequence[Voters | None]) -> None:
        self._model, matches = states, [own.matches if own else () for own in voters]
        blank = states.weight.new_zeros(1, states.weight.size(1), dtype=torch.bfloat16)
        self._states = torch.cat([*states.of([match for own in matches for match in own]), blank])  # (states, width)
        targets = [[token for match in own for token in match.target.tolist()] for own in matches]
        tokens = [torch.tensor([*own, *[UNK] * _NEAREST_STATES], device=blank.device) for own in targets]
        self._tokens = pad_sequence(tokens, batch_first=True, padding_value=UNK)  # (sentences, states)
        starts = [0, *accumulate(map(len, targets))]
        self._starts = torch.tensor(starts[:-1], device=blank.device)
        self._directions = blank.new_zeros(*self._tokens.shape, blank.size(1), dtype=torch.float32)
        for directions, (start, end) in zip(self._directions, pairwise(starts), strict=True):
            directions[: end - start] = states.directions(self._states[start:end])
        familiarity = torch.tensor([own.familiarity if own else 1.0 for own in voters], device=blank.device)
        self._caution = _MOST_CAUTION * ((_FAMILIAR - familiarity) / (_FAMILIAR - _STRANGE)).clamp(0, 1) ** 2

    def __len__(self) -> int:
        return len(self._tokens)

    def keep_only(self, kept: Tensor) -> None:
        parts = self._starts, self._caution, self._tokens, self._directions
        self._starts, self._caution, self._tokens, self._directions = map(DropFinished(kept), parts)

    def ballots(self, log_probs: Tensor, features: Tensor) -> Ballots:
        """Each argument has the same number of places for each sentence: its beams, or the tokens of a translation."""
        best, choice = _likeliest(log_probs)
        nearest = self.nearest(self._model.directions(features))
        return ballots_of(self._model, nearest, log_probs.gather(1, nearest.tokens), best, choice)

    def nearest(self, directions: Tensor, wanted: Tensor | slice = slice(None)) -> Nearest:
        """`directions` has the same number of places for each sentence. The answer is for those `wanted`."""
        queries = directions.unflatten(0, (len(self), -1))
        cosines = (queries @ self._directions.mT).masked_fill_(self._tokens.eq(UNK)[:, None], -1).flatten(0, 1)
        sentences = torch.arange(len(self), device=queries.device).repeat_interleave(queries.size(1))[wanted]
        closeness, nearest = cosines[wanted].topk(_NEAREST_STATES)  # (places, votes)
        # Padding gets another sentence's state, and a veto.
        states = self._states[(self._starts[sentences, None] + nearest).clamp(max=len(self._states) - 1)]
        return Nearest(self._tokens[sentences[:, None], nearest], closeness, states, self._caution[sentences])


def ballots_of(model: MatchStates, nearest: Nearest, own: Tensor, best: Tensor, choice: Tensor) -> Ballots:
    """`own` has the model's log-probabilities of the nearest states' tokens, and `best` that of its own `choice`."""
    tokens, closeness, states, caution = nearest
    own = own.clamp(min=_NEVER)
    drop = (own - best - model.log_odds(states, tokens, choice)).clamp(max=0)
    signs = [
        torch.ones_like(own),
        closeness,
        closeness - closeness[:, :1],
        own.clamp(min=_LOWEST),
        best.exp().expand_as(own),
        drop.clamp(min=_LOWEST),
        tokens.eq(choice).float(),
    ]
    vetoes = (_STEEPNESS * (drop - _CHANGED_MEANING)).clamp(_NEVER, 0)
    vetoes -= caution[:, None] * (_SAME_PHRASE - closeness).clamp(min=0)
    return Ballots(tokens, torch.stack(signs, dim=2), vetoes.masked_fill(tokens.eq(UNK), _NEVER))


def gates_of(voters: Sequence[Voters | None], member: int) -> Tensor:
    return torch.tensor([own.gates[member] if own else SAFE_GATE for own in voters])


def with_votes(log_probs: Tensor, columns: Tensor, odds: Tensor) -> Tensor:
    """Mix votes for (places, votes) `columns`, with these log-odds, into the scores in place."""
    is_same = columns[:, :, None].eq(columns[:, None])
    for_its_token = odds[:, None].masked_fill(~is_same, -math.inf).logsumexp(2)
    log_probs.scatter_(1, columns, torch.logaddexp(log_probs.gather(1, columns), for_its_token))
    return log_probs.sub_(F.softplus(odds.logsumexp(1, keepdim=True)))


class Votes:
    """One member's votes through one search."""

    def __init__(self, electorate: Electorate, gates: Tensor) -> None:
        """`gates` has one for each sentence."""
        self._electorate, self._gates = electorate, gates

    def add_to(self, log_probs: Tensor, features: Tensor) -> Tensor:
        """Mix the votes into (sentences * beam, vocabulary) in place."""
        ballots = self._electorate.ballots(log_probs, features)
        odds = ballots.log_odds(self._gates.repeat_interleave(len(features) // len(self._gates), dim=0))
        return with_votes(log_probs, ballots.tokens, odds)

    def advance(self, kept: Tensor | None) -> None:
        if kept is not None:
            self._electorate.keep_only(kept)
            self._gates = self._gates[kept]


def _likeliest(log_probs: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row's highest value and its token. On a CPU, numpy finds them several times as fast as torch."""
    choice = torch.from_numpy(log_probs.numpy().argmax(1)) if log_probs.is_cpu else log_probs.argmax(1)
    return log_probs.gather(1, choice[:, None]), choice[:, None]
