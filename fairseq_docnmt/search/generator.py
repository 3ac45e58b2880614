"""The generators that the task hands to fairseq-generate."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import torch
from fairseq import search
from fairseq.sequence_generator import SequenceGenerator

from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.examples import CONTEXT_MISSING, Example
from fairseq_docnmt.data.languages import PAD
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.beam import BeamSearch
from fairseq_docnmt.search.members import Hypothesis, device_of, format_of
from fairseq_docnmt.search.mixed_ensemble import MixedEnsemble
from fairseq_docnmt.search.steppers import StockStepper

logger = logging.getLogger(__name__)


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
    """Our beam search where the options allow it, and otherwise fairseq's."""

    def __init__(self, models: Sequence[Any], *args: Any, least_limit: int = 0, **kwargs: Any) -> None:
        super().__init__(MixedEnsemble(models), *args, **kwargs)
        self.members, self.least_limit = list(models), least_limit
        self._too_many = sys.maxsize

    @torch.no_grad()
    def generate(self, models: Sequence[Any], sample: dict[str, Any], **kwargs: Any) -> list[list[Hypothesis]]:
        examples = examples_of(sample, self.members)
        if not self._is_plain_beam_search or any(value is not None for value in kwargs.values()):
            return self.decode_like_fairseq(examples, **kwargs)
        return self.decode(examples)

    @torch.no_grad()
    def decode(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """One batch. If the device's memory does not hold it, it is halved, and so are later ones."""
        if len(examples) < self._too_many:
            try:
                return self._search(examples)
            except torch.OutOfMemoryError:
                if len(examples) == 1:
                    raise UserError(
                        "One sentence does not fit in the GPU's memory. Lower --beam, or use --cpu."
                    ) from None
            logger.warning(f"out of memory with {len(examples)} sentences; halving the batch")
            self._too_many = len(examples)
            torch.cuda.empty_cache()  # Outside the handler, whose traceback holds the failed batch's tensors.
        return self.decode(examples[: len(examples) // 2]) + self.decode(examples[len(examples) // 2 :])

    def _search(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        # Recurrent encoders need the longest sentence first.
        order = sorted(range(len(examples)), key=lambda index: -len(examples[index].source))
        ordered = [examples[index] for index in order]
        length_penalty = self.len_penalty if self.normalize_scores else 0.0
        beam_search = BeamSearch(self.beam_size, self.vocab_size, self.min_len, length_penalty, self.unk_penalty)
        members = [StockStepper(model, ordered, self.beam_size) for model in self.members]
        found = beam_search.run(members, [self.limit(example) for example in ordered], device_of(self.members[0]))
        return [hypotheses for _, hypotheses in sorted(zip(order, found, strict=True), key=lambda pair: pair[0])]

    @torch.no_grad()
    def decode_like_fairseq(self, examples: Sequence[Example], **kwargs: Any) -> list[list[Hypothesis]]:
        self.model.types = self.vocab_size
        sentences = BatchFormat().encoder_input(examples)  # From which it takes the batch's shape and device.
        net_input = {name: tensor.to(device_of(self.members[0])) for name, tensor in sentences.items()}
        return self._generate({"net_input": {**net_input, "examples": examples}}, **kwargs)

    def limit(self, example: Example) -> int:
        """The most tokens before EOS. It follows the sentence itself, not its context or the rest of its batch."""
        wanted = max(int(self.max_len_a * len(example.source) + self.max_len_b), self.least_limit)
        return min(wanted, self.max_len - 1)

    @property
    def _is_plain_beam_search(self) -> bool:
        extras = (self.repeat_ngram_blocker, self.lm_model, self.token_indices_to_suppress)
        return type(self.search) is search.BeamSearch and self.temperature == 1 and all(x is None for x in extras)
