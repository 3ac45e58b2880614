"""Examples that are decoded or scored together."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

import torch
from torch import Tensor

from fairseq_docnmt.data.batches import BatchFormat, Sample
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.packed_layers import PackedLayers
from fairseq_docnmt.modules.packing import Encoded
from fairseq_docnmt.search.members import context_of, device_of, format_of
from fairseq_docnmt.specification.context import CONTEXT_MISSING

Result = TypeVar("Result")
EncoderInput = dict[str, Tensor]
_DECODER_INPUTS = ("prev_output_tokens", "neighbour_inputs", "target_sentences")


class Batch:
    """Its examples are collated once for each format that a member asks for."""

    def __init__(self, examples: Sequence[Example], collated: dict[BatchFormat, EncoderInput] | None = None) -> None:
        self.examples, self._collated = list(examples), collated or {}

    @classmethod
    def of(cls, sample: Sample, models: Sequence[Model]) -> "Batch":
        """From fairseq's batch. One that is not from our datasets, such as fairseq-interactive's, has no context."""
        if "batch_format" in sample:
            inputs = {key: value for key, value in sample["net_input"].items() if key not in _DECODER_INPUTS}
            return cls(sample["examples"], {sample["batch_format"].when_translating: inputs})
        if "examples" in sample:
            return cls(sample["examples"])
        if context_of(models).needed_to_translate:
            raise UserError(CONTEXT_MISSING)
        sources, targets = sample["net_input"]["src_tokens"], sample.get("target")
        sides = [[row[row != PAD] for row in side.cpu().numpy()] for side in (sources, targets) if side is not None]
        examples = list(map(Example, *sides))
        for example, index in zip(examples, sample["id"].tolist() if "id" in sample else count(), strict=False):
            example.index = index
        return cls(examples)

    def __len__(self) -> int:
        return len(self.examples)

    def select(self, places: Sequence[int]) -> "Batch":
        rows = list(places)
        collated = {form: {key: ids[rows] for key, ids in inputs.items()} for form, inputs in self._collated.items()}
        return Batch([self.examples[place] for place in rows], collated)

    def longest_first(self, function: Callable[["Batch"], Sequence[Result]]) -> list[Result]:
        """Call `function` in the order that recurrent encoders need, and return its results in the batch's own."""
        order = sorted(range(len(self)), key=lambda place: -len(self.examples[place].source))
        found = dict(zip(order, function(self.select(order)), strict=True))
        return [found[place] for place in range(len(self))]

    def encoder_input(self, model: Model) -> EncoderInput:
        batch_format, device = format_of(model), device_of(model)
        if batch_format not in self._collated:
            self._collated[batch_format] = batch_format.encoder_input(self.examples)
        return {key: ids.to(device) for key, ids in self._collated[batch_format].items()}

    def encode(self, model: Model) -> Any:
        """The output of the model's own encoder, whose form only its decoder knows."""
        return model.encoder(**self.encoder_input(model))

    def encode_packed(self, layers: PackedLayers, model: Model) -> Encoded:
        inputs = self.encoder_input(model)
        del inputs["src_lengths"]
        return layers.encode(model.encoder, **inputs)

    def has_window(self, model: Model) -> bool:
        return any(map(format_of(model).has_window, self.examples))

    def leading_tokens(self, model: Model) -> Tensor:
        """What the decoder reads before it writes: its start and any earlier output. (sentences, time), padded on
        the right."""
        batch_format = format_of(model)
        rows = [torch.tensor([*batch_format.decoder_start, *batch_format.prefix(e).tolist()]) for e in self.examples]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD).to(device_of(model))


def batches_by_length(lengths: Sequence[int], max_tokens: int, max_sentences: int) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) == max_sentences or (len(batch) + 1) * lengths[index] > max_tokens):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
