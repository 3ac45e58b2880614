"""What a search offers, and what it asks of each member of an ensemble."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.products import fixed_linear
from fairseq_docnmt.modules.projections import Prepare
from fairseq_docnmt.modules.quantised import quantised_output_layer, quantised_sparse_linear
from fairseq_docnmt.search.flow import Flow, Hypothesis
from fairseq_docnmt.specification.context import ContextUse

_STOCK_FORMAT = BatchFormat()


class Rivals(NamedTuple):
    """The likeliest tokens at each place of a hypothesis. Both are (tokens, candidates)."""

    tokens: Tensor
    log_probs: Tensor


class Decoder(Protocol):
    """All that the translation loop needs of a search."""

    context: ContextUse
    source_dictionary: Dictionary
    target_dictionary: Dictionary
    max_source: int
    longest_output: int | None
    """The number of tokens at which a model stops writing, finished or not, if any does."""

    @property
    def prunes(self) -> bool:
        """Whether it drops lagging hypotheses, unless an example `keeps_its_beam`."""

    @property
    def can_consult_window(self) -> bool:
        """Whether hypotheses without a window have `rivals`, for `window_sways`."""

    def flow(self) -> Flow:
        """Start a search for any number of sentences. Each example carries its context."""

    def likelihoods(self, examples: Sequence[Example]) -> list[float]:
        """Return the members' mean log-probability of each target, with no context. It is quick, and not exact."""

    def window_sways(self, examples: Sequence[Example], rivals: Sequence[Rivals]) -> list[bool]:
        """Return whether each example's window might change its target, which was found without one."""

    def limit(self, example: Example) -> int:
        """Return the most tokens before EOS that the search allows. The rest of the batch does not matter."""

    def writable(self, example: Example) -> int:
        """Return the number of tokens that the models can really write."""

    def has_window(self, example: Example) -> bool:
        """Whether any member's window holds an earlier sentence of this example."""


def hypothesis(tokens: Tensor, log_probs: Tensor, score: Tensor) -> Hypothesis:
    return {"tokens": tokens, "score": score, "positional_scores": log_probs, "attention": None, "alignment": None}


def format_of(model: Model) -> BatchFormat:
    """Return how the model takes a sentence to translate. One that another task built takes it as fairseq does."""
    return getattr(model, "batch_format", _STOCK_FORMAT).when_translating


def int8_exceptions(model: Model) -> dict[nn.Module, Prepare]:
    """Return a public model's layers whose inputs are mostly zeros, or have outliers.

    In plain 8 bits, each of the latter raised a T5's loss by at least a fifth.
    """
    if not (hasattr(model, "spec") and model.spec.family and model.spec.parts):
        return {}
    found: dict[nn.Module, Prepare] = {model.decoder.output_projection: quantised_output_layer}
    if model.spec.parts.gated or model.spec.family == "t5":
        second_halves = [layer for name, layer in model.named_modules() if name.endswith(".fc2")]
        found |= dict.fromkeys(second_halves, fixed_linear if model.spec.parts.gated else quantised_sparse_linear)
    return found


def context_of(models: Sequence[Model]) -> ContextUse:
    """Return all the context that any member reads."""
    return ContextUse.union(format_of(model).context for model in models)


def require_unchanged_files(models: Iterable[Model]) -> None:
    for model in models:
        if file := getattr(model, "mapped_file", None):
            file.require_unchanged()


def device_of(model: Model) -> torch.device:
    return next(model.parameters()).device
