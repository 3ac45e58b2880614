"""Transformers of one shape as a single model, so that a GPU runs each operation once for all of them.

The stacked model takes a batch that holds the sentences once for each member, one member after another.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.modules import FairseqDropout
from torch import Tensor, nn

from fairseq_docnmt.modules.products import stacked_linear


class _Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return stacked_linear(rows, self.weight, self.bias)


class _Embedding(nn.Embedding):
    def forward(self, tokens: Tensor) -> Tensor:
        members, types, width = self.weight.shape
        starts = torch.arange(0, members * types, types, device=tokens.device)
        return F.embedding(tokens.reshape(members, -1) + starts[:, None], self.weight.view(-1, width)).view(-1, width)


class _LayerNorm(nn.LayerNorm):
    def forward(self, rows: Tensor) -> Tensor:
        normed = F.layer_norm(rows, self.normalized_shape, eps=self.eps).unflatten(0, (len(self.weight), -1))
        return torch.addcmul(self.bias[:, None], normed, self.weight[:, None]).flatten(0, 1)


class _RMSNorm(nn.RMSNorm):
    def forward(self, rows: Tensor) -> Tensor:
        normed = F.rms_norm(rows, self.normalized_shape, eps=self.eps).unflatten(0, (len(self.weight), -1))
        return (normed * self.weight[:, None]).flatten(0, 1)


_STACKED: dict[type, type] = {
    nn.Linear: _Linear,
    nn.Embedding: _Embedding,
    nn.LayerNorm: _LayerNorm,
    nn.RMSNorm: _RMSNorm,
}


def stacked(models: Sequence[Any]) -> Any | None:
    """For packed decoding alone. None if the models differ in more than the weights of the kinds above: in their
    shape, or in learned positions."""
    first, *others = models
    if hasattr(first.encoder, "encode_packed") or any(_layout(other) != _layout(first) for other in others):
        return None
    replacements = {id(kept): kept for kept in (first.encoder.dictionary, first.decoder.dictionary, *first.buffers())}
    for modules in zip(*(model.modules() for model in models), strict=True):
        for weights in zip(*(module.parameters(recurse=False) for module in modules), strict=True):
            if type(modules[0]) in _STACKED:
                replacements[id(weights[0])] = nn.Parameter(torch.stack(weights), requires_grad=False)
            elif all(torch.equal(weights[0], weight) for weight in weights[1:]):
                replacements[id(weights[0])] = weights[0]
            else:
                return None
    whole = copy.deepcopy(first, replacements)
    for module in whole.modules():
        module.__class__ = _STACKED.get(type(module), type(module))
    return whole


def _layout(model: nn.Module) -> list[object]:
    """All that decides what a model computes, but for its weights."""
    return [
        *((name, weight.shape, weight.dtype) for name, weight in model.named_parameters()),
        getattr(model, "batch_format", None),
        getattr(getattr(model, "spec", None), "parts", None),
        *(
            (name, type(module), _settings(module))
            for name, module in model.named_modules()
            if name and not isinstance(module, FairseqDropout)
        ),
    ]


def _settings(module: nn.Module) -> dict[str, object]:
    return {
        name: getattr(value, "func", value)
        for name, value in vars(module).items()
        if not name.startswith("_") and (isinstance(value, int | float | str) or name == "activation_fn")
    }
