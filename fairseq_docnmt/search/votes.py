"""A memory's votes for the next token, as one term of a member's scores (after Dai et al. 2023).

A vote comes from a state of a match that the model has read, or from a run of tokens in any match. A gate weighs its
signs into log-odds against the model's own distribution, and all are then mixed.
"""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_docnmt.data.examples import Gate, Match, Tokens
from fairseq_docnmt.data.languages import UNK
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.phrases import ORDER, Phrases
from fairseq_docnmt.search.steppers import DropFinished

STATE_GATE = {
    "bias": -3.3,
    "closeness": 4.5,
    "lag behind the closest": 2.0,
    "own log-probability": 0.2,
    "own confidence": -1.0,
    "drop from the match's source to this one": 0.2,
    "is the model's choice": -0.5,
}
PHRASE_GATE = {
    "bias": -4.0,
    "own log-probability": 0.4,
    "own confidence": -1.0,
    "share after one token": 2.0,
    "share after two": 2.0,
    "share after three": 1.5,
    "support": 0.3,
}
SAFE_GATE: Gate = (*STATE_GATE.values(), *PHRASE_GATE.values())
"""For a memory that is too small to fit its own."""

_NEAREST_STATES = 8
_LOWEST, _NEVER = -20.0, -1e4
_CHANGED_MEANING = -4.0
"""If a token's odds against the model's choice are so many nats lower here than in its match, the sources differ in it."""
_IMPLAUSIBLE = -5.0
"""A phrase has no source to compare, so it speaks only for tokens that lie within so many nats of the model's choice."""
_STEEPNESS = 3.0


class Ballots(NamedTuple):
    """The votes at some places. The first `_NEAREST_STATES` of each come from states, and the rest from phrases."""

    tokens: Tensor
    """(places, votes)"""
    signs: Tensor
    """(places, votes, the length of a gate)"""
    vetoes: Tensor
    """(places, votes): log-odds that are added whatever the gate is, since meaning is not for a fit to trade."""

    def log_odds(self, gates: Tensor) -> Tensor:
        """`gates` is one gate, or one for each place."""
        return (self.signs * gates[..., None, :]).sum(2) + self.vetoes


class Electorate:
    """The matches of a batch of sentences, as one model has read them."""

    def __init__(self, states: MatchStates, matches: Sequence[Sequence[Match]]) -> None:
        self._model, self._phrases = states, list(map(Phrases, matches))
        read = [[match for match in own if match.is_read] for own in matches]
        found = iter(states.of([match for own in read for match in own]))
        blank = states.weight.new_zeros(_NEAREST_STATES, states.weight.size(1), dtype=torch.bfloat16)
        rows = [torch.cat([*islice(found, len(own)), blank]) for own in read]
        targets = [[token for match in own for token in match.target.tolist()] for own in read]
        tokens = [torch.tensor([*own, *[UNK] * _NEAREST_STATES], device=blank.device) for own in targets]
        self._tokens = pad_sequence(tokens, batch_first=True, padding_value=UNK)  # (sentences, states)
        self._states = pad_sequence(rows, batch_first=True)  # (sentences, states, width)
        self._directions = torch.zeros_like(self._states, dtype=torch.float32)
        for directions, own in zip(self._directions, rows, strict=True):
            directions[: len(own)] = states.directions(own)

    def keep_only(self, kept: Tensor) -> None:
        self._phrases = [self._phrases[place] for place in kept.tolist()]
        self._tokens, self._states, self._directions = map(
            DropFinished(kept), (self._tokens, self._states, self._directions)
        )

    def ballots(self, log_probs: Tensor, features: Tensor, written: Sequence[Tokens]) -> Ballots:
        """Each argument has the same number of places for each sentence: its beams, or the tokens of a translation."""
        best, choice = log_probs.max(1, keepdim=True)
        tokens, closeness, odds_in_match = self._nearest_states(features, choice)
        own = log_probs.gather(1, tokens).clamp(min=_NEVER)
        drop = (own - best - odds_in_match).clamp(_LOWEST, 0)
        signs = [
            torch.ones_like(own),
            closeness,
            closeness - closeness[:, :1],
            own.clamp(min=_LOWEST),
            best.exp().expand_as(own),
            drop,
            tokens.eq(choice).float(),
        ]
        vetoes = _STEEPNESS * (drop - _CHANGED_MEANING).clamp(max=0)

        offered, shares = self._phrase_offers(written)
        own = log_probs.gather(1, offered).clamp(min=_NEVER)
        general = torch.stack([torch.ones_like(own), own.clamp(min=_LOWEST), best.exp().expand_as(own)], dim=2)
        of_its_states = (vetoes[:, None] * offered[:, :, None].eq(tokens[:, None])).amin(2)
        phrase_vetoes = of_its_states + _STEEPNESS * (own - best - _IMPLAUSIBLE).clamp(max=0)

        tokens = torch.cat([tokens, offered], dim=1)
        padded = (
            F.pad(torch.stack(signs, dim=2), (0, len(PHRASE_GATE))),
            F.pad(torch.cat([general, shares], dim=2), (len(STATE_GATE), 0)),
        )
        return Ballots(
            tokens,
            torch.cat(padded, dim=1),
            torch.cat([vetoes, phrase_vetoes], dim=1).masked_fill(tokens.eq(UNK), _NEVER),
        )

    def _nearest_states(self, features: Tensor, choice: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return their tokens, their cosines, and the log-odds that each gave its token against the model's `choice`."""
        queries = self._model.directions(features).unflatten(0, (len(self._tokens), -1))
        cosines = (queries @ self._directions.mT).masked_fill_(self._tokens.eq(UNK)[:, None], -1)
        closeness, nearest = cosines.topk(_NEAREST_STATES)  # (sentences, places, votes)
        sentences = torch.arange(len(nearest), device=nearest.device)[:, None, None]
        tokens, states = self._tokens[sentences, nearest].flatten(0, 1), self._states[sentences, nearest].flatten(0, 1)
        return tokens, closeness.flatten(0, 1), self._model.logits(states, tokens) - self._model.logits(states, choice)

    def _phrase_offers(self, written: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        places = len(written) // len(self._phrases)
        tokens, signs = zip(*(self._phrases[row // places].after(own) for row, own in enumerate(written)), strict=True)
        return torch.tensor(tokens, device=self._tokens.device), torch.tensor(signs, device=self._tokens.device)


class Votes:
    """One member's votes through one search."""

    def __init__(self, electorate: Electorate, gates: Tensor) -> None:
        """`gates` has one for each sentence."""
        self._electorate, self._gates = electorate, gates

    def add_to(self, log_probs: Tensor, features: Tensor, tokens: Tensor) -> Tensor:
        """Mix the votes into (sentences * beam, vocabulary) in place, given the tokens so far."""
        ballots = self._electorate.ballots(log_probs, features, list(map(tuple, tokens[:, -ORDER:].tolist())))
        odds = ballots.log_odds(self._gates.repeat_interleave(len(tokens) // len(self._gates), dim=0))
        is_same = ballots.tokens[:, :, None].eq(ballots.tokens[:, None])
        for_its_token = odds[:, None].masked_fill(~is_same, -math.inf).logsumexp(2)
        log_probs.scatter_(1, ballots.tokens, torch.logaddexp(log_probs.gather(1, ballots.tokens), for_its_token))
        return log_probs.sub_(F.softplus(odds.logsumexp(1, keepdim=True)))

    def advance(self, kept: Tensor | None) -> None:
        if kept is not None:
            self._electorate.keep_only(kept)
            self._gates = self._gates[kept]
