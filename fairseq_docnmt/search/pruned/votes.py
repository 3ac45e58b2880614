"""A memory's votes for any set of rows."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fairseq_docnmt.data.examples import Voters
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.votes import Electorate, Nearest, ballots_of, gates_of, with_votes


class RowVotes:
    """One member's votes. Sentences that join together share an electorate, and their rows stay in order."""

    def __init__(self, states: Callable[[], MatchStates], member: int) -> None:
        self._get_states, self._member = states, member
        self._groups: list[tuple[Electorate | None, np.ndarray]] = []
        """Each electorate, or None for sentences without voters, with the sentence in it of each of its rows."""
        self._gates = torch.zeros(0)

    @cached_property
    def _states(self) -> MatchStates:
        return self._get_states()

    def admit(self, voters: Sequence[Voters | None]) -> None:
        if any(voters) or not self._groups or self._groups[-1][0]:
            self._groups.append((Electorate(self._states, voters) if any(voters) else None, np.arange(len(voters))))
        else:
            self._groups[-1] = None, np.arange(len(self._groups[-1][1]) + len(voters))
        self._gates = torch.cat([self._gates, gates_of(voters, self._member)])

    def nearest(self, features: Tensor) -> Nearest | None:
        if not any(electorate for electorate, _ in self._groups):
            return None
        found, queries = [], self._states.directions(features).split([len(own) for _, own in self._groups])
        for (electorate, sentences), own in zip(self._groups, queries, strict=True):
            if electorate is None:
                found.append(Electorate(self._states, [None]).nearest(own))
                continue
            beams = np.arange(len(sentences)) - sentences.searchsorted(sentences)
            width = int(beams.max()) + 1
            rows = torch.from_numpy(sentences * width + beams)
            grid = own.new_zeros(len(electorate) * width, own.size(1)).index_copy_(0, rows, own)
            found.append(electorate.nearest(grid, rows))
        return Nearest(*map(torch.cat, zip(*found, strict=True)))

    def add_to(self, log_probs: Tensor, tokens: Tensor, nearest: Nearest) -> Tensor:
        """Mix the votes into the scores of (rows, columns) `tokens`, which hold all that are voted for."""
        columns = tokens[:, None].eq(nearest.tokens[:, :, None]).to(torch.uint8).argmax(2)
        best, choice = log_probs[:, :-1].max(1, keepdim=True)
        ballots = ballots_of(self._states, nearest, log_probs.gather(1, columns), best, tokens.gather(1, choice))
        return with_votes(log_probs, columns, ballots.log_odds(self._gates))

    def follow(self, parents: np.ndarray) -> None:
        groups, self._groups, self._gates, start = self._groups, [], self._gates[parents], 0
        for electorate, before in groups:
            sentences = before[parents[(start <= parents) & (parents < start + len(before))] - start]
            start += len(before)
            kept, places = np.unique(sentences, return_inverse=True)
            # Dropping copies, so it waits until a quarter have ended.
            if electorate and 0 < 4 * len(kept) <= 3 * len(electorate):
                electorate.keep_only(torch.from_numpy(kept))
                sentences = places
            if len(kept):
                self._groups.append((electorate, sentences))
