"""Examples that are decoded or scored together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import torch
from torch import Tensor

from fairseq_docnmt.data.batches import Sample
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Encoded
from fairseq_docnmt.search.members import context_of, device_of, format_of
from fairseq_docnmt.specification.context import CONTEXT_MISSING

Result = TypeVar("Result")


@dataclass(frozen=True)
class Batch:
    """Examples, from which each member of an ensemble makes its input in its own format."""

    examples: Sequence[Example]

    def __len__(self) -> int:
        return len(self.examples)

    def longest_first(self, function: Callable[["Batch"], Sequence[Result]]) -> list[Result]:
        """Call `function` in the order that recurrent encoders need, and return its results in the batch's own."""
        order = sorted(range(len(self)), key=lambda place: -len(self.examples[place].source))
        found = dict(zip(order, function(Batch([self.examples[place] for place in order])), strict=True))
        return [found[place] for place in range(len(self))]

    def encoder_input(self, model: Model) -> dict[str, Tensor]:
        return {key: ids.to(device_of(model)) for key, ids in format_of(model).encoder_input(self.examples).items()}

    def encode(self, model: Model) -> Any:
        """Return the output of the model's own encoder, whose form only its decoder knows."""
        return model.encoder(**self.encoder_input(model))

    def encode_packed(self, layers: PackedLayers, model: Model) -> Encoded:
        inputs = self.encoder_input(model)
        del inputs["src_lengths"]
        return layers.encode(model.encoder, **inputs)

    def has_window(self, model: Model) -> bool:
        return any(map(format_of(model).has_window, self.examples))

    def leading_tokens(self, model: Model) -> Tensor:
        """Return the decoder's start and any earlier output: (sentences, time), padded on the right."""
        form = format_of(model)
        rows = [torch.tensor([*form.decoder_start, *form.prefix(example).tolist()]) for example in self.examples]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD).to(device_of(model))


def examples_in(sample: Sample, models: Sequence[Model]) -> list[Example]:
    """Read fairseq's batch. One that is not from our datasets, such as fairseq-interactive's, has no context."""
    if "examples" in sample:
        return sample["examples"]
    if context_of(models).needed_to_translate:
        raise UserError(CONTEXT_MISSING)
    sources, targets = sample["net_input"]["src_tokens"], sample.get("target")
    sides = [[row[row != PAD] for row in side.cpu().numpy()] for side in (sources, targets) if side is not None]
    examples = list(map(Example, *sides))
    for example, index in zip(examples, sample["id"].tolist() if "id" in sample else count(), strict=False):
        example.index = index
    return examples


def batches_by_length(lengths: Sequence[int], max_tokens: int, max_sentences: int) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) == max_sentences or (len(batch) + 1) * lengths[index] > max_tokens):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
