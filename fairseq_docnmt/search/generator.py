"""The generator that the task hands to fairseq-generate."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from fairseq import search
from fairseq.sequence_generator import SequenceGenerator

from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.examples import CONTEXT_MISSING, Example
from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.modules.packed_layers import can_pack
from fairseq_docnmt.modules.projections import FrozenProjections
from fairseq_docnmt.search.beam import BeamSearch
from fairseq_docnmt.search.fconv_stepper import FConvStepper, can_step_fconv
from fairseq_docnmt.search.graphed_stepper import GraphedStepper
from fairseq_docnmt.search.lanes import lanes_for, side_by_side
from fairseq_docnmt.search.members import Hypothesis, batches_by_length, device_of, format_of, longest_first
from fairseq_docnmt.search.mixed_ensemble import MixedEnsemble
from fairseq_docnmt.search.steppers import Stepper, StockStepper
from fairseq_docnmt.search.transformer_stepper import TransformerStepper

logger = logging.getLogger(__name__)

_TOKENS_A_SENTENCE = 64
"""A batch of longer sentences holds fewer of them."""


def examples_of(sample: dict[str, Any], models: Sequence[Any]) -> list[Example]:
    """A batch's examples. One from elsewhere, such as fairseq-interactive's, has only sentences."""
    if "examples" in sample:
        return sample["examples"]
    if any(format_of(model).context.needed_to_translate for model in models):
        raise UserError(CONTEXT_MISSING)

    def sentences(batch: torch.Tensor | None) -> list[Any]:
        return [None] * len(sources) if batch is None else [row[row != PAD] for row in batch.cpu().numpy()]

    sources = sample["net_input"]["src_tokens"]
    return list(map(Example, sentences(sources), sentences(sample.get("target"))))


class DocumentGenerator(SequenceGenerator):
    """Our beam search where the options allow it, and otherwise, or with `stock`, fairseq's.

    Earlier output is the model's own, unless `reference_context` asks for what the examples carry.
    """

    max_len_a: float
    max_len_b: int
    max_len: int

    def __init__(
        self,
        models: Sequence[Any],
        dictionary: Any,
        *,
        batch_size: int | None = None,
        least_limit: int = 0,
        stock: bool = False,
        int8: bool = False,
        cuda_graphs: bool = False,
        reference_context: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(MixedEnsemble(models, len(dictionary)), dictionary, **options)
        self.members, self.least_limit, self.stock, self.int8 = list(models), least_limit, stock, int8
        self.batch_size = batch_size or max(1, (512 if device_of(models[0]).type == "cpu" else 2048) // self.beam_size)
        self.output_depth = 0 if reference_context else max(format_of(model).context.concat_target for model in models)
        """How many sentences of its own earlier output the ensemble reads."""
        self._projections = FrozenProjections(int8)
        self._transformer_stepper = GraphedStepper if cuda_graphs else TransformerStepper
        self._too_many = sys.maxsize
        self._has_own_steppers = all(can_pack(model) or can_step_fconv(model) for model in models)
        if int8 and (device_of(models[0]).type != "cpu" or not self._has_own_steppers):
            raise UserError("int8 works on the CPU, for Transformers and fconv. Add --cpu, or use another precision.")

    @torch.no_grad()
    def generate(self, models: Sequence[Any], sample: dict[str, Any], **constraints: Any) -> list[list[Hypothesis]]:
        examples = examples_of(sample, self.members)
        is_constrained = any(value is not None for value in constraints.values())
        if is_constrained and self.output_depth:
            raise UserError("--prefix-size and --constraints do not work with a model's own earlier output. Drop them.")
        if is_constrained:
            return self.decode_like_fairseq(examples, **constraints)
        return self.translate(examples) if self.output_depth else self.decode(examples)

    def translate(
        self, examples: Sequence[Example], earlier_output: Sequence[np.ndarray] = ()
    ) -> list[list[Hypothesis]]:
        """Any number of sentences, in batches by length. If earlier output matters, an example with earlier sentences
        continues the one whose index precedes its own, or else `earlier_output`, and documents advance in step."""
        found: dict[int, list[Hypothesis]] = {}
        follower = {}
        if self.output_depth:
            place = {example.index: place for place, example in enumerate(examples)}
            follower = {
                place[e.index - 1]: at for at, e in enumerate(examples) if e.source_before and e.index - 1 in place
            }
        waiting = set(follower.values())
        wave = {
            at: self._with_output(example, list(earlier_output) if example.source_before else [])
            for at, example in enumerate(examples)
            if at not in waiting
        }
        while wave:
            places, lengths = list(wave), [len(example.source) for example in wave.values()]
            for batch in batches_by_length(lengths, _TOKENS_A_SENTENCE * self.batch_size, self.batch_size):
                chosen = [places[index] for index in batch]
                found.update(zip(chosen, self.decode([wave[at] for at in chosen]), strict=True))
            wave = {
                follower[at]: self._with_output(
                    examples[follower[at]], [*done.target_before, found[at][0]["tokens"].cpu().numpy()]
                )
                for at, done in wave.items()
                if at in follower
            }
        return [found[at] for at in range(len(examples))]

    def decode(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """One batch, with the context that it carries. If memory does not hold it, it is halved, as later ones are."""
        if len(examples) < self._too_many:
            try:
                return longest_first(self._search, examples)
            except torch.OutOfMemoryError:
                if len(examples) == 1:
                    raise UserError(
                        "One sentence does not fit in the GPU's memory. Lower --beam, or use --cpu."
                    ) from None
            logger.warning(f"out of memory with {len(examples)} sentences; halving the batch")
            self._too_many = len(examples)
            torch.cuda.empty_cache()  # Outside the handler, whose traceback holds the failed batch's tensors.
        return self.decode(examples[: len(examples) // 2]) + self.decode(examples[len(examples) // 2 :])

    @torch.no_grad()
    def decode_like_fairseq(self, examples: Sequence[Example], **constraints: Any) -> list[list[Hypothesis]]:
        """fairseq's search, which has one length limit for the batch: here the longest sentence's."""
        sentences = BatchFormat().encoder_input(examples)
        net_input = {name: tensor.to(device_of(self.members[0])) for name, tensor in sentences.items()}
        saved = self.max_len_a, self.max_len_b, self.max_len
        self.max_len_a, self.max_len_b, self.max_len = (
            0,
            max(map(self.limit, examples)),
            min(map(self._room, examples)) + 1,
        )
        try:
            return self._generate(
                {"net_input": {**net_input, "examples": examples, "beam": self.beam_size}}, **constraints
            )
        finally:
            self.max_len_a, self.max_len_b, self.max_len = saved

    def limit(self, example: Example) -> int:
        """The most tokens before EOS. It follows the sentence itself, not its context or the rest of its batch."""
        return min(
            max(int(self.max_len_a * len(example.source) + self.max_len_b), self.least_limit), self._room(example)
        )

    def _room(self, example: Example) -> int:
        return self.max_len - 1 - max(len(format_of(model).prefix(example)) for model in self.members)

    def _with_output(self, example: Example, output: list[np.ndarray]) -> Example:
        if not self.output_depth:
            return example
        return replace(example, target=None, target_after=None, target_before=output[-self.output_depth :])

    def _search(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        if self.stock or not self._is_plain_beam_search:
            return self.decode_like_fairseq(examples)
        # Another decoder may keep state in its modules, which two lanes could not share.
        lanes = lanes_for(len(examples), self.beam_size, device_of(self.members[0])) if self._has_own_steppers else 1
        found = side_by_side(self._beam_search, [examples[lane::lanes] for lane in range(lanes)])
        return [found[place % lanes][place // lanes] for place in range(len(examples))]

    @torch.no_grad()  # Each thread has its own mode.
    def _beam_search(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        limits = [self.limit(example) for example in examples]
        length_penalty = self.len_penalty if self.normalize_scores else 0.0
        beam_search = BeamSearch(self.beam_size, self.vocab_size, self.min_len, length_penalty, self.unk_penalty)
        members = [self._stepper(model, examples, max(limits) + 1) for model in self.members]
        return beam_search.run(members, limits, device_of(self.members[0]))

    def _stepper(self, model: Any, examples: Sequence[Example], steps: int) -> Stepper:
        if can_pack(model):
            # A model that is still training has new weights at each validation.
            project = self._projections if model._is_generation_fast else FrozenProjections(self.int8)
            return self._transformer_stepper(model, examples, self.beam_size, steps, project)
        if can_step_fconv(model):
            return FConvStepper(model, examples, self.beam_size, self._projections)
        return StockStepper(model, examples, self.beam_size)

    @property
    def _is_plain_beam_search(self) -> bool:
        extras = (self.repeat_ngram_blocker, self.lm_model, self.token_indices_to_suppress)
        return type(self.search) is search.BeamSearch and self.temperature == 1 and all(x is None for x in extras)
