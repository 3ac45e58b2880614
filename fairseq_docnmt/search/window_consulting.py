"""Asking an untrained window whether it would change a translation that was found without it.

Such a window changes about one line in twenty. Reading a finished line costs a fraction of searching with the window.
"""

from collections.abc import Sequence

import numpy as np
import torch

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.match_states import MatchStates
from fairseq_docnmt.search.members import Rivals
from fairseq_docnmt.search.window_mixing import MOST_SHIFT, WordChoice

_LEAST_GAIN, _WITHIN = 0.1, 0.75
"""In nats. A line is in question if a rival gains so much on a written token, and then stands so near to it."""
_GROUP = 128


@torch.no_grad()
def window_sways(
    reader: MatchStates, choice: WordChoice, examples: Sequence[Example], rivals: Sequence[Rivals]
) -> list[bool]:
    """Each example has its context, and as its target the translation in which those were the rivals."""
    verdicts = [False] * len(examples)
    order = sorted(range(len(examples)), key=lambda place: examples[place].target_length)
    for start in range(0, len(order), _GROUP):
        group = order[start : start + _GROUP]
        found = _sways(reader, choice, [examples[at] for at in group], [rivals[at] for at in group])
        for place, is_swayed in zip(group, found, strict=True):
            verdicts[place] = is_swayed
    return verdicts


def _sways(reader: MatchStates, choice: WordChoice, examples: list[Example], rivals: list[Rivals]) -> list[bool]:
    tokens, log_probs = (torch.cat(parts) for parts in zip(*rivals, strict=True))  # (places, candidates)
    tokens = tokens.long()
    is_written = tokens.eq(torch.from_numpy(np.concatenate([each.target for each in examples]))[:, None])
    written = is_written.to(torch.uint8).argmax(1, keepdim=True)
    owners = torch.arange(len(examples)).repeat_interleave(torch.tensor([each.target_length for each in examples]))
    lags = log_probs.gather(1, written) - log_probs
    could_win = ~is_written & (lags < MOST_SHIFT + _WITHIN) & choice.is_word[tokens]
    places = could_win.any(1).nonzero()[:, 0]
    asked = owners[places].unique()
    verdicts = torch.zeros(len(examples), dtype=torch.bool).index_fill_(0, owners[~is_written.any(1)], True)
    if len(asked):
        features = torch.cat(reader.read([examples[at] for at in asked.tolist()]))
        features = features[(torch.isin(owners, asked).cumsum(0) - 1)[places]]
        shifts = choice.shifts_towards(features, tokens[places], log_probs[places], reader.layer.bias)
        gains = shifts - shifts.gather(1, written[places])
        verdicts[owners[places][((gains > _LEAST_GAIN) & (gains > lags[places] - _WITHIN)).any(1)]] = True
    return verdicts.tolist()
