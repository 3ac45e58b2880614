"""A window's distribution, mixed with that of the sentence alone.

A model that has never seen two sentences together tends to stop after the earlier one, or to write it again. So the
sentence alone decides where the output ends, and context may move any other token's probability only so far.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.search.batch import Batch
from fairseq_docnmt.search.steppers import Stepper

MOST_GAIN = 2.0
"""In nats, either way."""
_NEVER = -1e4


def mixed(in_window: Tensor, alone: Tensor) -> Tensor:
    """From two tensors of logits, (..., types), to log-probabilities. Both may be overwritten."""
    in_window, alone = in_window.float(), alone.float()
    ending = alone[..., EOS].clone()
    in_window[..., EOS].fill_(_NEVER)
    alone[..., EOS].fill_(_NEVER)
    going_on = alone.logsumexp(-1)
    total = torch.logaddexp(going_on, ending)
    gain = in_window.log_softmax(-1).sub_(alone).add_(going_on[..., None]).clamp_(-MOST_GAIN, MOST_GAIN)
    log_probs = gain.add_(alone).log_softmax(-1).add_((going_on - total)[..., None])
    log_probs[..., EOS] = ending - total
    return log_probs


class WindowStepper:
    """Steps each sentence with its window and without, as neighbours in one batch, so that weights are read once."""

    def __init__(self, batch: Batch, beam: int, make_stepper: Callable[[Batch], Stepper]) -> None:
        self.beam = beam
        self.pairs = make_stepper(Batch([each for example in batch.examples for each in (example, example.alone())]))

    def logits(self, tokens: Tensor) -> Tensor:
        twice = tokens.unflatten(0, (-1, self.beam)).repeat_interleave(2, dim=0).flatten(0, 1)
        logits = self.pairs.logits(twice).unflatten(0, (-1, 2, self.beam))  # (sentences, 2, beam, types)
        return mixed(logits[:, 0], logits[:, 1]).flatten(0, 1)

    def advance(self, kept: Tensor | None, parents: Tensor) -> None:
        both = None if kept is None else torch.stack([2 * kept, 2 * kept + 1], dim=1).flatten()
        self.pairs.advance(both, parents.repeat_interleave(2, dim=0))
