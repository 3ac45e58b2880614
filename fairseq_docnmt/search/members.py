"""What the generators ask of each member of an ensemble."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from typing_extensions import NotRequired, TypedDict

from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.products import fixed_linear
from fairseq_docnmt.modules.projections import Prepare
from fairseq_docnmt.modules.quantised import quantised_output_layer
from fairseq_docnmt.specification.context import ContextUse

_STOCK_FORMAT = BatchFormat()


class Hypothesis(TypedDict):
    """fairseq's form, and what our search adds."""

    tokens: Tensor
    """With EOS."""
    score: Tensor
    positional_scores: Tensor
    attention: Tensor | None
    alignment: Tensor | None
    is_cut: bool
    """Whether the length limit ended it."""
    pieces: NotRequired[int]
    """If the sentence was too long for the model, the number of pieces in which it was translated."""
    fell_back: NotRequired[bool]
    """If the sentence had context in a window, whether its own translation was taken instead."""


def hypothesis(tokens: Tensor, positional_scores: Tensor, score: Tensor) -> Hypothesis:
    return Hypothesis(
        tokens=tokens, score=score, positional_scores=positional_scores, attention=None, alignment=None, is_cut=False
    )


def format_of(model: Model) -> BatchFormat:
    """How the model takes a sentence to translate. One that another task built takes it as fairseq does."""
    return getattr(model, "batch_format", _STOCK_FORMAT).when_translating


def int8_exceptions(model: Model) -> dict[nn.Module, Prepare]:
    """The layers of a public model whose inputs do not fit 8 bits. Each kind raised a T5's loss by a fifth or more."""
    if not (hasattr(model, "spec") and model.spec.family and model.spec.parts):
        return {}
    gated = [layer for name, layer in model.named_modules() if name.endswith(".fc2") and model.spec.parts.gated]
    return {model.decoder.output_projection: quantised_output_layer, **dict.fromkeys(gated, fixed_linear)}


def longest_output_of(model: Model) -> int | None:
    return model.spec.longest_output if hasattr(model, "spec") else None


def context_of(models: Sequence[Model]) -> ContextUse:
    """All that any member reads."""
    return ContextUse.union(format_of(model).context for model in models)


def device_of(model: Model) -> torch.device:
    return next(model.parameters()).device
