"""The one place that keeps a model's earlier output, and gives it to the sentences that follow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.members import Hypothesis


class Decoder(Protocol):
    output_depth: int
    """How many sentences of its own earlier output it reads."""
    max_source: int

    def decode_all(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """Any number of sentences, each with the context that it carries."""


class DocumentStream:
    """Translates documents in step: first each one's first sentence, then each one's second, and so on."""

    def __init__(self, decoder: Decoder, earlier_output: Sequence[np.ndarray] = ()) -> None:
        self.decoder = decoder
        self.earlier_output = list(earlier_output)
        """The last translations of the document that the latest call left open."""

    def translate(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """An example with earlier sentences continues the one whose index precedes its own, or else the stream."""
        if not self.decoder.output_depth:
            return self.decoder.decode_all(examples)
        place_of = {example.index: place for place, example in enumerate(examples)}
        follower = {
            place_of[example.index - 1]: place
            for place, example in enumerate(examples)
            if example.source_before and example.index - 1 in place_of
        }
        followers = set(follower.values())
        ready = {
            place: self.earlier_output if example.source_before else []
            for place, example in enumerate(examples)
            if place not in followers
        }
        found: dict[int, list[Hypothesis]] = {}
        while ready:
            wave = [self._with_output(examples[place], output) for place, output in ready.items()]
            found.update(zip(ready, self.decoder.decode_all(wave), strict=True))
            outputs = {
                place: [*example.target_before, found[place][0]["tokens"].cpu().numpy()]
                for place, example in zip(ready, wave, strict=True)
            }
            self.earlier_output = outputs.get(len(examples) - 1, self.earlier_output)
            ready = {follower[place]: output for place, output in outputs.items() if place in follower}
        return [found[place] for place in range(len(examples))]

    def _with_output(self, example: Example, output: list[np.ndarray]) -> Example:
        return replace(example, target=None, target_after=None, target_before=output[-self.decoder.output_depth :])


class WholeDocuments:
    """Answers any batch of a dataset, by translating the whole documents that hold its sentences.

    The other sentences of those documents wait here for their own batches.
    """

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self._waiting: dict[int, list[Hypothesis]] = {}
        self._made_by: object = None

    def translate(self, dataset: DocumentDataset, indices: Sequence[int], weights: object) -> list[list[Hypothesis]]:
        """`weights` is any value that changes when the model does."""
        if self._made_by != (dataset.key, weights):
            self._waiting, self._made_by = {}, (dataset.key, weights)
        documents = dataset.documents_of([index for index in indices if index not in self._waiting])
        examples = [example for example in documents if len(example.source) <= self.decoder.max_source]
        translated = DocumentStream(self.decoder).translate(examples)
        self._waiting.update(zip((example.index for example in examples), translated, strict=True))
        found = {index: self._waiting.pop(index) for index in set(indices)}
        return [found[index] for index in indices]
