"""A window's distribution, mixed with that of the sentence alone.

A model that has never seen two sentences together tends to stop after the earlier one, or to write it again. So the
sentence alone decides where the output ends, and context may move any other token's probability only so far.
"""

import torch
from torch import Tensor

from fairseq_docnmt.data.languages import EOS

MOST_GAIN = 2.0
"""The most that a window moves a token's log-probability, in nats and either way."""
_NEVER = -1e4


def mix_window(in_window: Tensor, alone: Tensor) -> Tensor:
    """Turn two tensors of logits, (..., vocabulary), into log-probabilities. Both may be overwritten."""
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
