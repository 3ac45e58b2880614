"""Beam search in which only living hypotheses have rows, and waiting sentences take the room of those that end."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import EOS, PAD
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.beam import BeamSearch, best_first
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.limited_scorer import Rules
from fairseq_docnmt.search.members import Rivals, hypothesis
from fairseq_docnmt.search.pruned.admission import Admission, Room
from fairseq_docnmt.search.pruned.scorer import RowScorer
from fairseq_docnmt.search.pruned.screen import NEVER
from fairseq_docnmt.search.scorer import Continuations

_LEAST_ENDED = 1 / 8
"""The share of its sentences that must end before they are handed back, since what follows them is encoded together."""


class _Rows(NamedTuple):
    """The living hypotheses, in the order in which their sentences joined."""

    sentences: np.ndarray
    tokens: np.ndarray
    """(rows, time): EOS, and then what each has written."""
    totals: np.ndarray
    """(rows, time): the score after each token."""
    rivals: np.ndarray
    rival_scores: np.ndarray
    """(rows, time, rivals): the likeliest tokens at each step."""


@dataclass
class _Constraints:
    """What the sentences' limits say of some rows."""

    named: Tensor
    """(rows, tokens), padded."""
    is_choice: Tensor
    """Whether a row must write one of its named tokens. Otherwise it may write none of them."""


class ShrinkingBeams:
    """A `Flow`. `limit` gives a sentence's most tokens before EOS, and a hypothesis notes so many `rivals` a token."""

    def __init__(
        self, search: BeamSearch, scorer: RowScorer, room: Room, limit: Callable[[Example], int], rivals: int
    ) -> None:
        self.search, self.scorer, self.admission, self.limit, self.rivals = (
            search,
            scorer,
            Admission(room),
            limit,
            rivals,
        )
        self.examples: dict[int, Example] = {}
        """The sentences that wait, by ticket."""
        self.rules: dict[int, Rules] = {}
        self.finished: dict[int, list[Hypothesis]] = {}
        """The hypotheses so far of the sentences that have rows."""
        self.limits, self.steps = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
        self.margins, self.best_ended = np.zeros(0, dtype=np.float32), np.zeros(0, dtype=np.float32)
        """These four have one number for each ticket."""
        self.rows = self._first_rows([], 0)

    def submit(self, examples: Sequence[Example]) -> None:
        new, limits = dict(enumerate(examples, len(self.limits))), np.array(list(map(self.limit, examples)), np.int64)
        self.examples |= new
        self.limits, self.steps = np.append(self.limits, limits), np.append(self.steps, np.zeros_like(limits))
        self.margins = np.append(self.margins, np.array(self.search.margins(examples), np.float32))
        self.best_ended = np.append(self.best_ended, np.full(len(new), -np.inf, np.float32))
        self.rules |= {at: Rules(each.limits, int(self.limits[at])) for at, each in new.items() if each.limits}
        self.admission.add(new)

    @torch.inference_mode()
    def collect(self) -> dict[int, list[Hypothesis]]:
        ended: dict[int, list[Hypothesis]] = {}
        while self.examples or self.finished:
            self.scorer.require_weights()
            for group in self.admission.joining():
                self._admit(group)
            self._step()
            for ticket in sorted(self.finished.keys() - self.rows.sentences.tolist()):
                ended[ticket] = self.finished.pop(ticket)
                self.admission.leave(ticket)
                self.rules.pop(ticket, None)
            if ended and len(ended) >= _LEAST_ENDED * len(self.finished):
                break
        return dict(zip(ended, best_first(list(ended.values())), strict=True))

    def _admit(self, group: list[int]) -> None:
        self.scorer.admit(Batch(list(map(self.examples.pop, group))), int(self.limits[group].max()) + 1)
        self.finished |= {ticket: [] for ticket in group}
        time = int(self.limits[list(self.finished)].max()) + 2
        sentences, *histories = self.rows
        rows = [sentences, *(_of_length(history, time) for history in histories)]
        self.rows = _Rows(*map(np.concatenate, zip(rows, self._first_rows(group, time), strict=True)))

    def _first_rows(self, sentences: list[int], time: int) -> _Rows:
        shape = len(sentences), time
        written = np.full(shape, EOS, np.int32), np.zeros(shape, np.float32)
        rivals = (np.zeros((*shape, self.rivals), dtype) for dtype in (np.int32, np.float32))
        return _Rows(np.array(sentences, dtype=np.int64), *written, *rivals)

    def _step(self) -> None:
        is_first = np.diff(self.rows.sentences, prepend=-1) != 0
        active, firsts, places = self.rows.sentences[is_first], np.flatnonzero(is_first), is_first.cumsum() - 1
        rows, steps = np.arange(len(places)), self.steps[self.rows.sentences]
        latest = torch.from_numpy(self.rows.tokens[rows, steps]).long()
        found = self._continuations(latest, places, firsts)
        state = (
            torch.from_numpy(values)
            for values in (self.margins[active], self.best_ended[active], self.steps[active] + 1)
        )
        found, best_ended = self.search.pruned(found, latest[found.parents], *state)
        self.best_ended[active] = best_ended.numpy()
        self._finish(active, found)
        scores, parents, tokens = (values.numpy() for values in found.going_on(self.search.beam))
        has_room = np.array([len(self.finished[at]) < self.search.beam for at in active.tolist()])
        lives = np.isfinite(scores) & (has_room & (self.steps[active] < self.limits[active]))[:, None]
        self.steps[active] += 1
        self.rows = _Rows(*(values[parents[lives]] for values in self.rows))
        newest = np.arange(lives.sum()), self.steps[self.rows.sentences]
        self.rows.tokens[newest], self.rows.totals[newest] = tokens[lives], scores[lives]
        self.scorer.follow(parents[lives])

    def _continuations(self, latest: Tensor, places: np.ndarray, firsts: np.ndarray) -> Continuations:
        """`places` has each row's sentence among the active ones, and `firsts` their first rows. Parents are rows."""
        rows, steps = np.arange(len(places)), self.steps[self.rows.sentences]
        tokens, log_probs = self._log_probs(latest, steps)
        if self.rivals:
            best, chosen = log_probs.clamp(min=NEVER).topk(self.rivals)
            self.rows.rivals[rows, steps], self.rows.rival_scores[rows, steps] = tokens.gather(1, chosen), best
        beams, columns = rows - firsts[places], tokens.size(1)
        grid = np.full((len(firsts), max(beams.max() + 1, -(-2 * self.search.beam // columns)), columns), -np.inf, "f4")
        grid[places, beams] = log_probs.numpy() + self.rows.totals[rows, steps][:, None]
        scores, index = torch.from_numpy(grid).flatten(1).topk(2 * self.search.beam)
        parents = (index // columns).masked_fill_(~scores.isfinite(), 0) + torch.from_numpy(firsts)[:, None]
        return Continuations(scores, parents, tokens[parents, index % columns])

    def _log_probs(self, latest: Tensor, steps: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the scorer's tokens and scores, within each sentence's limits."""
        constraints = self._constraints(steps)
        tokens, log_probs = self.scorer.log_probs(latest, constraints.named)
        if constraints.named.numel():
            is_named = tokens[:, :, None].eq(constraints.named[:, None]).any(2)
            log_probs.masked_fill_(is_named != constraints.is_choice[:, None], -math.inf)
        at_limit = np.flatnonzero(steps >= self.limits[self.rows.sentences])
        ending = log_probs[at_limit, EOS].nan_to_num()
        log_probs[np.flatnonzero(steps < self.search.min_length), EOS] = -math.inf
        log_probs[at_limit] = -math.inf
        log_probs[at_limit, EOS] = ending
        return tokens, log_probs

    def _constraints(self, steps: np.ndarray) -> _Constraints:
        named, is_choice = {}, np.zeros(len(steps), dtype=bool)
        for row, sentence in enumerate(self.rows.sentences.tolist() if self.rules else ()):
            if (rules := self.rules.get(sentence)) and steps[row] < rules.longest:  # It must be able to end.
                written = tuple(self.rows.tokens[row, 1 : steps[row] + 1].tolist())
                allowed = rules.only(written)
                named[row], is_choice[row] = allowed or rules.barred(written), bool(allowed)
        padded = np.full((len(steps), max(map(len, named.values()), default=0)), PAD)
        for row, tokens in named.items():
            padded[row, : len(tokens)] = tokens
        return _Constraints(torch.from_numpy(padded), torch.from_numpy(is_choice))

    @torch.inference_mode(False)  # fairseq-generate changes the scores in place.
    def _finish(self, active: np.ndarray, found: Continuations) -> None:
        """Store the hypotheses that end among each sentence's best `beam` continuations."""
        scores, parents, tokens = (values[:, : self.search.beam].numpy() for values in found)
        for place, rank in np.argwhere((tokens == EOS) & np.isfinite(scores)).tolist():
            sentence, row, total = active[place], parents[place, rank], scores[place, rank]
            length = int(self.steps[sentence]) + 1
            text = np.append(self.rows.tokens[row, 1:length], EOS).astype(np.int64)
            positional = np.diff(np.append(self.rows.totals[row, :length], total))
            score = torch.tensor(total / length**self.search.length_penalty, dtype=torch.float32)
            ended = hypothesis(torch.from_numpy(text), torch.from_numpy(positional), score)
            if self.rivals:
                rivals = (values[row, :length] for values in (self.rows.rivals, self.rows.rival_scores))
                ended["rivals"] = Rivals(*map(torch.tensor, rivals))
            if len(self.finished[sentence]) < self.search.beam:
                self.finished[sentence].append(ended)


def _of_length(history: np.ndarray, time: int) -> np.ndarray:
    """Cut or pad (rows, time, ...)."""
    missing = np.zeros((len(history), max(0, time - history.shape[1]), *history.shape[2:]), history.dtype)
    return np.concatenate([history[:, :time], missing], axis=1)
