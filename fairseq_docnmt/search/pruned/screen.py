"""An output layer that screens the whole vocabulary in 8 bits, and computes in full only the tokens that matter.

No token is left out of the screening, so any can be written. Each row is screened by itself, whatever its batch.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.modules.products import fixed_linear
from fairseq_docnmt.modules.quantised import quantised_output_layer, quantises_by_row
from fairseq_docnmt.modules.sparse_products import listed_products

NEVER = -1e4
"""The logit of a column that only repeats another. It is finite, so that differences of logits are numbers."""
_BLOCK = 32
_SCORES_AT_ONCE = 3_000_000
"""So many stay in the processor's cache, and still make a product that runs at its full rate."""


class Screen:
    def __init__(self, layer: nn.Linear, vocab_size: int) -> None:
        self.weight, self.bias, self.vocab_size = layer.weight.detach(), layer.bias, vocab_size
        if quantises_by_row(self.weight):
            self._project, self._centre = quantised_output_layer(self.weight, self.bias), self.weight.mean(0)
        else:
            self._project, self._centre = fixed_linear(self.weight, self.bias), torch.zeros(self.weight.size(1))

    def __call__(self, features: Tensor, wanted: Tensor, never: Tensor, count: int) -> "Screened":
        """List each row's `count` likeliest tokens, apart from its `wanted` ones and those that are `never` written."""
        never = torch.cat([never, torch.arange(self.vocab_size, len(self.weight))])
        blocks = -(-len(features) * len(self.weight) // _SCORES_AT_ONCE)
        parts = zip(features.chunk(blocks), wanted.chunk(blocks), strict=True)
        found = [self._screen(*part, never, min(count, len(self.weight))) for part in parts]
        return Screened(self, features, *map(torch.cat, zip(*found, strict=True)))

    def _screen(self, features: Tensor, wanted: Tensor, never: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        logits = self._project(features)
        ending = logits[:, EOS] + features @ self._centre
        log_probs = torch.log_softmax(logits, 1, out=logits)  # In place, a row stays in the processor's cache.
        log_total = ending - log_probs[:, EOS]
        listed = log_probs.gather(1, wanted).exp_().masked_fill_(repeats_in(wanted), 0).sum(1)
        log_probs.scatter_(1, wanted, -math.inf).index_fill_(1, never, -math.inf)
        likeliest = _highest(log_probs, count)
        scores = log_probs.gather(1, likeliest)
        return likeliest.masked_fill(scores.isinf(), EOS), 1 - listed - scores.exp().sum(1), log_total

    def logits(self, features: Tensor, tokens: Tensor, is_new: Tensor) -> Tensor:
        """Return the exact logits of (rows, columns) tokens where they are new in their row, and 0 elsewhere."""
        listed, bounds = tokens.masked_select(is_new), F.pad(is_new.sum(1).cumsum(0), (1, 0))
        bias = torch.zeros(len(listed)) if self.bias is None else self.bias[listed]
        return torch.zeros(tokens.shape).masked_scatter_(
            is_new, listed_products(features, self.weight, listed, bounds, bias)
        )


class Screened(NamedTuple):
    """One step's rough distributions, of which only the likeliest tokens are kept."""

    screen: Screen
    features: Tensor
    likeliest: Tensor
    rest: Tensor
    """The probability of all tokens that are neither wanted nor among the likeliest."""
    log_total: Tensor
    """What turns each row's logits into log-probabilities, to within about a tenth of a nat."""

    def logits(self, tokens: Tensor, repeats: Tensor, wanted: int) -> Tensor:
        """Return the exact logits of (rows, columns) tokens, and in one more column that of all others together.

        The first so many columns are the `wanted` tokens, and the likeliest are among the others.
        """
        exact = self.screen.logits(self.features, tokens, ~repeats)
        exact.sub_(self.log_total[:, None]).masked_fill_(repeats, NEVER)
        rest = self.rest
        if tokens.size(1) > wanted + self.likeliest.size(1):  # Other members have listed some of the rest.
            is_own = tokens[:, wanted:, None].eq(self.likeliest[:, None]).any(2)
            rest = rest - exact[:, wanted:].exp().masked_fill_(is_own, 0).sum(1)
        return torch.cat([exact, rest.clamp(min=0).log_().clamp_(min=NEVER)[:, None]], dim=1)


def repeats_in(tokens: Tensor) -> Tensor:
    """Mark each column whose token an earlier column of its row has."""
    ordered, columns = tokens.sort(dim=1, stable=True)
    return torch.zeros_like(tokens, dtype=torch.bool).scatter_(1, columns[:, 1:], ordered[:, 1:] == ordered[:, :-1])


def _highest(log_probs: Tensor, count: int) -> Tensor:
    """The highest lie in the blocks with the highest maxima, and a maximum is far cheaper than a selection."""
    rows, size = log_probs.shape
    blocks = size // _BLOCK
    if blocks <= count:
        return log_probs.topk(count, sorted=False).indices
    maxima = log_probs[:, : blocks * _BLOCK].view(rows, _BLOCK, blocks).amax(1)  # A block's columns lie far apart.
    columns = _top(maxima, count)[:, None] + torch.arange(0, blocks * _BLOCK, blocks)[:, None]
    columns = torch.cat([columns.flatten(1), torch.arange(blocks * _BLOCK, size).expand(rows, -1)], dim=1)
    return columns.gather(1, _top(log_probs.gather(1, columns), count))


def _top(log_probs: Tensor, count: int) -> Tensor:
    """Sorting is several times as fast as selecting columns, so each score carries its column in its last bits."""
    last_bits = (1 << log_probs.size(1).bit_length()) - 1
    costs = (1 - log_probs).numpy().view(np.int32)  # Positive floats are in the order of their bits.
    costs &= ~last_bits
    costs |= np.arange(log_probs.size(1), dtype=np.int32)
    costs.sort(axis=1)
    return torch.from_numpy(costs[:, :count] & last_bits).long()
