"""An output layer that screens the whole vocabulary in 8 bits, and computes in full only the tokens that matter.

No token is left out of the screening, so any can be written. Each row is screened by itself, whatever its batch.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.modules.key_pool import chosen_products
from fairseq_docnmt.modules.products import fixed_linear
from fairseq_docnmt.modules.quantised import quantised_output_layer, quantises_by_row

NEVER = -1e4
"""The logit of a column that only repeats another. It is finite, so that differences of logits are numbers."""
_BLOCK = 32


class Screen:
    def __init__(self, layer: nn.Linear) -> None:
        self.weight, self.bias = layer.weight.detach(), layer.bias
        if quantises_by_row(self.weight):
            self._project, self._centre = quantised_output_layer(self.weight, self.bias), self.weight.mean(0)
        else:
            self._project, self._centre = fixed_linear(self.weight, self.bias), torch.zeros(self.weight.size(1))

    def __call__(self, features: Tensor) -> "Screened":
        logits = self._project(features)
        ending = logits[:, EOS] + features @ self._centre
        log_probs = torch.log_softmax(logits, 1, out=logits)  # In place, a row stays in the processor's cache.
        return Screened(self, features, log_probs, ending - log_probs[:, EOS])

    def logits(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Return the exact logits of (rows, columns) tokens."""
        bounds, chosen = torch.arange(0, tokens.numel() + 1, tokens.size(1)), tokens.flatten()
        bias = torch.zeros(len(chosen)) if self.bias is None else self.bias[chosen]
        return chosen_products(features, self.weight, bounds, chosen, bias, 1.0).view_as(tokens)


class Screened(NamedTuple):
    """One step's rough distributions."""

    screen: Screen
    features: Tensor
    log_probs: Tensor
    """(rows, vocabulary), each within about a tenth of a nat."""
    log_total: Tensor
    """What turns each row's logits into log-probabilities."""

    def likeliest(self, count: int, hidden: Tensor) -> Tensor:
        """Return each row's best `count` tokens that are not among its (rows, any) `hidden` ones, in any order."""
        log_probs, saved = self.log_probs, self.log_probs.gather(1, hidden)
        log_probs.scatter_(1, hidden, -math.inf)
        tokens = _highest(log_probs, min(count, log_probs.size(1)))
        log_probs.scatter_(1, hidden, saved)
        return tokens

    def logits(self, tokens: Tensor, repeats: Tensor) -> Tensor:
        """Return the exact logits of (rows, columns) tokens, and in one more column that of all others together."""
        exact = self.screen.logits(self.features, tokens).sub_(self.log_total[:, None]).masked_fill_(repeats, NEVER)
        listed = self.log_probs.gather(1, tokens).exp_().masked_fill_(repeats, 0).sum(1, keepdim=True)
        return torch.cat([exact, torch.log1p(-listed.clamp_(max=1)).clamp_(min=NEVER)], dim=1)


def _highest(values: Tensor, count: int) -> Tensor:
    """The highest lie in the blocks with the highest maxima, and a maximum is far cheaper than a selection."""
    rows, size = values.shape
    blocks = size // _BLOCK
    if blocks <= count:
        return values.topk(count, sorted=False).indices
    maxima = values[:, : blocks * _BLOCK].view(rows, _BLOCK, blocks).amax(1)  # A block's columns lie far apart.
    columns = _top(maxima, count)[:, None] + torch.arange(0, blocks * _BLOCK, blocks)[:, None]
    columns = torch.cat([columns.flatten(1), torch.arange(blocks * _BLOCK, size).expand(rows, -1)], dim=1)
    return columns.gather(1, _top(values.gather(1, columns), count))


def _top(values: Tensor, count: int) -> Tensor:
    """numpy selects twice as fast as torch."""
    return torch.from_numpy(values.numpy().argpartition(-count, axis=1)[:, -count:])
