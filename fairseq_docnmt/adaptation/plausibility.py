"""Finding the pairs whose target the parent cannot take for a translation of their source."""

import logging
import random
import time
from collections.abc import Sequence

import numpy as np
import torch

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.translation.ensemble import Ensemble

logger = logging.getLogger(__name__)

_SAMPLE = 48
_BLOCK = 96
_LEAST_TOKENS = 6
"""A shorter target that surprises the parent is as likely to be the very term that it should learn."""
_LEAST_USUAL_GAIN = 0.5
"""In nats a token. A parent that gains less from a true source cannot tell it from a false one."""
_SURPRISING, _IMPOSSIBLE = 0.3, 0.3
"""Shares of the usual gain: a loss that much above the usual is looked into, and a smaller gain is impossible."""
_ENOUGH_SOUND = 0.03
"""Once a block has a smaller share of impossible pairs, those that match better still are left unread."""


class Judge:
    """Compares a target's loss after its own source and after another. That works for a weak parent too."""

    def __init__(self, parent: Ensemble, sound: Sequence[Row], uses_bfloat16: bool) -> None:
        """`sound` are pairs that are mostly true. They show the usual loss and gain, and the machine's speed."""
        self.parent, self._uses_bfloat16, self._random = parent, uses_bfloat16, random.Random(0)
        drawn = self._examples(self._random.sample(sound, min(len(sound), _SAMPLE)))
        self._sample = list(filter(parent.takes, drawn))
        self._tokens, self._seconds = 0, 0.0
        self._usual_loss = self._usual_gain = 0.0
        if self._sample:
            losses = self._losses(self._sample)
            self._tokens, self._seconds = 0, 0.0  # The first pass is slowed by start-up.
            self._usual_loss = float(np.median(losses))
            self._usual_gain = float(np.median(self._losses_after_others(self._sample) - losses))

    @property
    def tokens_a_second(self) -> float:
        """The target tokens that the parent has scored in a second."""
        return max(self._tokens, 1) / max(self._seconds, 1e-3)

    def find_impossible(self, rows: Sequence[Row], suspects: Sequence[int], seconds: float) -> set[int]:
        """Return the places of impossible pairs. `suspects` are read in their order, for at most about `seconds`."""
        if self._usual_gain < _LEAST_USUAL_GAIN:
            logger.warning("the parent cannot tell this text's pairs from false ones, so none is dropped as impossible")
            return set()
        found: set[int] = set()
        deadline = time.monotonic() + seconds
        for start in range(0, len(suspects), _BLOCK):
            block = suspects[start : start + _BLOCK]
            examples = dict(zip(block, self._examples([rows[place] for place in block]), strict=True))
            judged = {place: example for place, example in examples.items() if self._can_judge(example)}
            impossible = self._impossible(judged)
            found.update(impossible)
            if len(judged) >= _BLOCK / 4 and len(impossible) < _ENOUGH_SOUND * len(judged):
                break
            if time.monotonic() > deadline and start + _BLOCK < len(suspects):
                logger.warning("there is no time to check every doubtful pair; more --minutes would drop more of them")
                break
        return found

    def _can_judge(self, example: Example) -> bool:
        return example.target_length >= _LEAST_TOKENS and self.parent.takes(example)

    def _impossible(self, examples: dict[int, Example]) -> list[int]:
        losses = self._losses(list(examples.values()))
        is_surprising = losses > self._usual_loss + _SURPRISING * self._usual_gain
        places = np.array(list(examples), dtype=int)[is_surprising]
        gains = self._losses_after_others([examples[place] for place in places]) - losses[is_surprising]
        return places[gains < _IMPOSSIBLE * self._usual_gain].tolist()

    def _examples(self, rows: Sequence[Row]) -> list[Example]:
        sides = (
            side.encode([row.texts[index] for row in rows]) for index, side in enumerate(self.parent.languages.sides)
        )
        return [Example(source, target) for source, target in zip(*sides, strict=True)]

    def _losses_after_others(self, examples: Sequence[Example]) -> np.ndarray:
        return self._losses([Example(self._random.choice(self._sample).source, each.target) for each in examples])

    def _losses(self, examples: Sequence[Example]) -> np.ndarray:
        """Return each target's mean loss, in nats a token."""
        started = time.monotonic()
        with torch.autocast("cpu", torch.bfloat16, enabled=self._uses_bfloat16):
            log_probs = self.parent.log_probs(examples) if examples else []
        self._seconds += time.monotonic() - started
        self._tokens += sum(map(len, log_probs))
        return np.array([-float(each.mean()) for each in log_probs])
