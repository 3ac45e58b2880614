"""The scores of each row's next token, on a short list that all members of an ensemble share.

The steps are those of `Scorer`. A list holds the special tokens in their own columns, then those that limits or votes
name, then each member's likeliest. A last column stands for all other tokens, so that the scores are probabilities.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_docnmt.data.languages import UNK
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.members import format_of, require_unchanged_files
from fairseq_docnmt.search.pruned.screen import Screen, Screened, repeats_in
from fairseq_docnmt.search.pruned.steppers import RowStepper
from fairseq_docnmt.search.pruned.votes import RowVotes
from fairseq_docnmt.search.scorer import log_of_mean
from fairseq_docnmt.search.votes import Nearest
from fairseq_docnmt.search.window_mixing import CANDIDATES, Mixing, WordChoice, mix_window

_SPARE = 6
"""So many more tokens are listed than could be chosen. On real text, screening moved the best five by three places."""
_MOST_SIBLINGS = 32
"""Even in a wider beam, a row offers no more continuations."""
_SPECIAL = torch.arange(UNK + 1)


class _Seen(NamedTuple):
    """What a member has found in one step, before the list is known."""

    alone: Tensor
    in_window: Tensor | None
    """The features without a window, and with it if any row has one."""
    nearest: Nearest | None


@dataclass
class RowMember:
    """A member's stepper, in which a row with a window has a second row, for the sentence alone."""

    model: Model
    stepper: RowStepper
    screen: Screen
    mix: Mixing | None
    votes: RowVotes
    _alone: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    _in_window: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """Each row's places in the stepper. They are the same if it has no window."""

    def admit(self, batch: Batch, steps: int) -> None:
        has_window = np.array(list(map(format_of(self.model).has_window, batch.examples)))
        alone = self._size + np.arange(len(batch))
        in_window = np.where(has_window, alone[-1] + has_window.cumsum(), alone)
        self._alone, self._in_window = np.append(self._alone, alone), np.append(self._in_window, in_window)
        pairs = list(zip(batch.examples, has_window, strict=True))
        self.stepper.admit(Batch([example.alone() if has else example for example, has in pairs]), steps)
        if has_window.any():
            self.stepper.admit(Batch([example for example, has in pairs if has]), steps)
        self.votes.admit([example.voters for example in batch.examples])

    def look(self, latest: Tensor) -> _Seen:
        in_window = None
        if self._size == len(latest):
            alone = self.stepper.features(latest)
        else:
            both = latest.new_empty(self._size)
            both[self._alone] = both[self._in_window] = latest
            features = self.stepper.features(both)
            alone, in_window = features[self._alone], features[self._in_window]
        return _Seen(alone, in_window, self.votes.nearest(alone))

    def screened(self, seen: _Seen, wanted: Tensor, never: Tensor, count: int) -> list[Screened]:
        """Screen the sentence alone, and then a trained window. An untrained one only chooses among the likeliest."""
        sides = [seen.alone]
        if seen.in_window is not None and not isinstance(self.mix, WordChoice):
            sides.append(seen.in_window)
        return [self.screen(features, wanted, never, count) for features in sides]

    def log_probs(self, seen: _Seen, tokens: Tensor, logits: Tensor, *trained: Tensor) -> Tensor:
        """Turn the logits of what it has screened into its distribution."""
        if trained:
            logits = mix_window(trained[0], logits)
        elif seen.in_window is not None and isinstance(self.mix, WordChoice):
            self.mix.shift(logits[:, :-1], seen.in_window - seen.alone, tokens)
        log_probs = logits.log_softmax(1)
        return self.votes.add_to(log_probs, tokens, seen.nearest) if seen.nearest else log_probs

    def follow(self, parents: np.ndarray) -> None:
        alone, in_window = self._alone[parents], self._in_window[parents]
        has_window = alone != in_window
        self.stepper.follow(np.concatenate([alone, in_window[has_window]]))
        self._alone = np.arange(len(parents))
        self._in_window = np.where(has_window, len(parents) - 1 + has_window.cumsum(), self._alone)
        self.votes.follow(parents)

    @property
    def _size(self) -> int:
        return len(self._alone) + int((self._alone != self._in_window).sum())


@dataclass(frozen=True)
class RowScorer:
    members: Sequence[RowMember]
    beam: int
    vocab_size: int
    forbidden: Tensor
    unknown_penalty: float

    def require_weights(self) -> None:
        require_unchanged_files(member.model for member in self.members)

    def admit(self, batch: Batch, steps: int) -> None:
        """Add one row for each sentence, after the others."""
        for member in self.members:
            member.admit(batch, steps)

    def log_probs(self, latest: Tensor, named: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's tokens and their log-probabilities, (rows, columns). The `named` tokens are among them."""
        seen = [member.look(latest) for member in self.members]
        voted = [each.nearest.tokens for each in seen if each.nearest]
        wanted = torch.cat([_SPECIAL.expand(len(latest), -1), named, *voted], dim=1)
        count, pairs = (
            max(min(self.beam, _MOST_SIBLINGS) + _SPARE, CANDIDATES),
            list(zip(self.members, seen, strict=True)),
        )
        screened = [member.screened(each, wanted, self.forbidden, count) for member, each in pairs]
        tokens = torch.cat([wanted, *(side.likeliest for sides in screened for side in sides)], dim=1)
        repeats, found = repeats_in(tokens), []
        for (member, each), sides in zip(pairs, screened, strict=True):
            logits = [side.logits(tokens, repeats, wanted.size(1)) for side in sides]
            found.append(member.log_probs(each, tokens, *logits))
        log_probs = (found[0] if len(found) == 1 else log_of_mean(map(torch.exp, found)))[:, :-1]
        log_probs.masked_fill_(repeats | self._is_forbidden[tokens], -math.inf)
        log_probs[:, UNK] -= self.unknown_penalty
        return tokens, log_probs

    def follow(self, parents: np.ndarray) -> None:
        """Go on with these rows, each any number of times."""
        for member in self.members:
            member.follow(parents)

    @cached_property
    def _is_forbidden(self) -> Tensor:
        return torch.zeros(self.vocab_size, dtype=torch.bool).index_fill_(0, self.forbidden, True)
