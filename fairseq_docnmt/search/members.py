"""What the generators ask of each member of an ensemble."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from fairseq import utils

from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Encoded

Result = TypeVar("Result")
Hypothesis = dict[str, Any]
"""fairseq's form: `tokens` with EOS, `score`, `positional_scores`, `attention` and `alignment`."""


def format_of(model: Any) -> BatchFormat:
    return getattr(model, "batch_format", BatchFormat())


def device_of(model: Any) -> torch.device:
    return next(model.parameters()).device


def encoder_input(model: Any, examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    device = device_of(model)
    return utils.apply_to_sample(lambda tensor: tensor.to(device), format_of(model).encoder_input(examples))


def encode(model: Any, examples: Sequence[Example]) -> Any:
    return model.encoder(**encoder_input(model, examples))


def encode_packed(layers: PackedLayers, model: Any, examples: Sequence[Example]) -> Encoded:
    inputs = encoder_input(model, examples)
    del inputs["src_lengths"]
    return layers.encode(model.encoder, **inputs)


def longest_first(function: Callable[[list[Example]], Sequence[Result]], examples: Sequence[Example]) -> list[Result]:
    """Call `function` in the order that recurrent encoders need, and return its results in the examples' own."""
    order = sorted(range(len(examples)), key=lambda index: -len(examples[index].source))
    found = dict(zip(order, function([examples[index] for index in order]), strict=True))
    return [found[index] for index in range(len(examples))]


def mean_probability(log_probs: Sequence[torch.Tensor]) -> torch.Tensor:
    """The log of the members' mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))


def hypothesis(tokens: torch.Tensor, positional_scores: torch.Tensor, score: torch.Tensor) -> Hypothesis:
    return {
        "tokens": tokens,
        "score": score,
        "positional_scores": positional_scores,
        "attention": None,
        "alignment": None,
    }


def batches_by_length(lengths: Sequence[int], max_tokens: int, max_sentences: int) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) == max_sentences or (len(batch) + 1) * lengths[index] > max_tokens):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
