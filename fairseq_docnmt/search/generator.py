"""The generator that the task hands to fairseq-generate."""

import logging
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from fairseq import search
from fairseq.data import Dictionary
from fairseq.sequence_generator import SequenceGenerator

from fairseq_docnmt.data.batches import BatchFormat, Sample
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.batch import Batch, batches_by_length
from fairseq_docnmt.search.beam import BeamSearch
from fairseq_docnmt.search.documents import DocumentStream, WholeDocuments
from fairseq_docnmt.search.fairseq_ensemble import ScoredEnsemble
from fairseq_docnmt.search.graphed_search import GraphedSearch
from fairseq_docnmt.search.members import (
    Hypothesis,
    context_of,
    device_of,
    format_of,
    longest_output_of,
)
from fairseq_docnmt.search.parallel import lanes_for, side_by_side
from fairseq_docnmt.search.pieces import Pieces
from fairseq_docnmt.search.scorer_factory import ScorerFactory
from fairseq_docnmt.search.window_guard import decode_guarded

logger = logging.getLogger(__name__)

USUAL_LIMITS = {"max_len_a": 2, "max_len_b": 10, "least_limit": 200}
"""An output may have twice its source's tokens and 10 more, and at least 200."""
MAX_BEAM = 1000
_TOKENS_A_SENTENCE = 64
"""A batch of longer sentences holds fewer of them."""


class DocumentGenerator(SequenceGenerator):
    """Our beam search where the options allow it, and otherwise, or with `stock`, fairseq's.

    Earlier output is the model's own, unless `reference_context` asks for what the examples carry.
    """

    max_len_a: float
    max_len_b: int
    max_len: int

    def __init__(
        self,
        models: Sequence[Model],
        dictionary: Dictionary,
        *,
        batch_size: int | None = None,
        least_limit: int = 0,
        stock: bool = False,
        int8: bool = False,
        cuda_graphs: bool = False,
        reference_context: bool = False,
        **options: Any,
    ) -> None:
        if options.get("beam_size", 1) > MAX_BEAM:
            raise UserError(
                f"--beam is at most {MAX_BEAM:,}, since memory grows with its square. More than 12 seldom helps."
            )
        super().__init__(ScoredEnsemble(models), dictionary, **options)
        self.members, self.least_limit, self.stock, self.int8 = list(models), least_limit, stock, int8
        self.batch_size = batch_size or max(1, (512 if device_of(models[0]).type == "cpu" else 2048) // self.beam_size)
        self.output_depth = 0 if reference_context else context_of(models).output_depth
        """How many sentences of its own earlier output the ensemble reads."""
        self._has_windows = bool(context_of(models).window)
        self.max_source = min(format_of(model).max_source for model in models)
        self.longest_output = min(filter(None, map(longest_output_of, models)), default=None)
        self._whole_documents = WholeDocuments(self)
        self.scorers = ScorerFactory(self.members, self.beam_size, self.vocab_size, self.unk_penalty, int8)
        self._graphed = GraphedSearch() if cuda_graphs else None
        self._too_many = sys.maxsize
        self._one_at_a_time = threading.RLock()
        """For threads. fairseq's search and decoders, and recorded graphs, keep their state on shared objects."""
        if int8 and (device_of(models[0]).type != "cpu" or not self.scorers.has_own_steppers):
            raise UserError("int8 works on the CPU, for Transformers and fconv. Add --cpu, or use another precision.")

    @torch.no_grad()
    def generate(self, models: Sequence[Model], sample: Sample, **constraints: object) -> list[list[Hypothesis]]:
        batch = Batch.of(sample, self.members)
        found = self._generate_for(batch, sample, **constraints)
        for example, (best, *_) in zip(batch.examples, found, strict=True):
            if "pieces" in best:
                logger.warning(f"sentence {example.index} {self.note_on_pieces(best['pieces'])}")
        return found

    def note_on_pieces(self, pieces: int) -> str:
        return f"needs more than the {self.longest_output} tokens that the model writes, so it is translated in {pieces} pieces"

    def _generate_for(self, batch: Batch, sample: Sample, **constraints: object) -> list[list[Hypothesis]]:
        is_constrained = any(value is not None for value in constraints.values())
        if is_constrained and self.output_depth:
            raise UserError("--prefix-size and --constraints do not work with a model's own earlier output. Drop them.")
        if is_constrained:
            return self.decode_like_fairseq(batch, **constraints)
        if not self.output_depth:
            return self.decode(batch)
        if "dataset" not in sample:
            return self.translate(batch.examples)
        indices = [example.index for example in batch.examples]
        return self._whole_documents.translate(DocumentDataset.by_key[sample["dataset"]], indices, self._checksum())

    def translate(
        self, examples: Sequence[Example], earlier_output: Sequence[np.ndarray] = ()
    ) -> list[list[Hypothesis]]:
        """Documents, as `DocumentStream.translate` takes them."""
        return DocumentStream(self, earlier_output).translate(examples)

    def decode_all(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """Any number of sentences, in batches by length, each with the context that it carries."""
        found: dict[int, list[Hypothesis]] = {}
        lengths = [len(example.source) for example in examples]
        for places in batches_by_length(lengths, _TOKENS_A_SENTENCE * self.batch_size, self.batch_size):
            found.update(zip(places, self.decode([examples[place] for place in places]), strict=True))
        return [found[place] for place in range(len(examples))]

    def decode(self, examples: Batch | Sequence[Example]) -> list[list[Hypothesis]]:
        """One batch. A sentence whose translation the model would not finish is translated in pieces."""
        if self.longest_output is None:
            return self._decode_guarded(examples)
        pieces = Pieces(self._decode_guarded, self._writable, self.members[0].encoder.dictionary)
        return pieces.decode(examples.examples if isinstance(examples, Batch) else examples)

    def _decode_guarded(self, examples: Batch | Sequence[Example]) -> list[list[Hypothesis]]:
        if not self._has_windows:
            return self._decode_whole(examples)
        formats = list(map(format_of, self.members))
        return decode_guarded(
            self._decode_whole,
            lambda example: any(form.has_window(example) for form in formats),
            examples.examples if isinstance(examples, Batch) else examples,
        )

    def _decode_whole(self, examples: Batch | Sequence[Example]) -> list[list[Hypothesis]]:
        """If memory does not hold the batch, it is halved, as later ones are."""
        batch = examples if isinstance(examples, Batch) else Batch(examples)
        examples = batch.examples
        if len(examples) < self._too_many:
            is_shared = self.stock or not (self._is_plain_beam_search and self.scorers.has_own_steppers)
            try:
                with self._one_at_a_time if is_shared or self._graphed else nullcontext():
                    return self._mark_cut(examples, batch.longest_first(self._search))
            except torch.OutOfMemoryError:
                if len(examples) == 1:
                    raise UserError(
                        "One sentence does not fit in the GPU's memory. Lower --beam, or use --cpu."
                    ) from None
            logger.warning(f"out of memory with {len(examples)} sentences; halving the batch")
            self._too_many = len(examples)
            self._graphed = self._graphed and GraphedSearch()
            torch.cuda.empty_cache()  # Outside the handler, whose traceback holds the failed batch's tensors.
        half = len(examples) // 2
        return self._decode_whole(examples[:half]) + self._decode_whole(examples[half:])

    @torch.no_grad()
    def decode_like_fairseq(self, examples: Batch | Sequence[Example], **constraints: object) -> list[list[Hypothesis]]:
        """fairseq's search, which has one length limit for the batch: here the longest sentence's."""
        batch = examples if isinstance(examples, Batch) else Batch(examples)
        examples = batch.examples
        sentences = BatchFormat().encoder_input(examples)
        net_input = {name: tensor.to(device_of(self.members[0])) for name, tensor in sentences.items()}
        with self._one_at_a_time:
            return self._search_like_fairseq(batch, net_input, **constraints)

    def _search_like_fairseq(
        self, batch: Batch, net_input: dict[str, Any], **constraints: object
    ) -> list[list[Hypothesis]]:
        examples = batch.examples
        saved = self.max_len_a, self.max_len_b, self.max_len
        self.max_len_a, self.max_len_b, self.max_len = (
            0,
            max(map(self.limit, examples)),
            min(map(self._room, examples)) + 1,
        )
        try:
            scorer = self.scorers.for_fairseq(batch, self.max_len_b + 1)
            ids = torch.tensor([example.index for example in examples]).to(net_input["src_tokens"])
            sample = {"id": ids, "net_input": {**net_input, "scorer": scorer}}
            return self._generate(sample, **constraints)
        finally:
            self.max_len_a, self.max_len_b, self.max_len = saved

    def limit(self, example: Example) -> int:
        """The most tokens before EOS. It follows the sentence itself, not its context or the rest of its batch."""
        return min(
            max(int(self.max_len_a * len(example.source) + self.max_len_b), self.least_limit), self._room(example)
        )

    def _room(self, example: Example) -> int:
        formats = map(format_of, self.members)
        return self.max_len - max(len(form.decoder_start) + len(form.prefix(example)) for form in formats)

    def _writable(self, example: Example) -> int:
        """Earlier output counts, except in a window: there the sentence alone decides where the output ends."""
        formats = map(format_of, self.members)
        return min(form.budget.output - (0 if form.context.window else len(form.prefix(example))) for form in formats)

    def _mark_cut(self, examples: Sequence[Example], found: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
        for limit, hypotheses in zip(map(self.limit, examples), found, strict=True):
            for candidate in hypotheses:
                candidate["is_cut"] = len(candidate["tokens"]) > limit
        return found

    def _checksum(self) -> list[float]:
        """Of the weights that may still change."""
        changing = [model for model in self.members if not model._is_generation_fast]
        return [float(weight.sum()) for model in changing for weight in model.parameters()]

    def _search(self, batch: Batch) -> list[list[Hypothesis]]:
        if self.stock or not self._is_plain_beam_search:
            return self.decode_like_fairseq(batch)
        if self._graphed and self.scorers.has_own_steppers and self.scorers.has_final_weights:
            with torch.no_grad():
                return self._graphed.run(
                    self._new_search(), self.scorers.for_graphs(batch), list(map(self.limit, batch.examples))
                )
        # Another decoder may keep state in its modules, which two lanes could not share.
        lanes = (
            lanes_for(len(batch), self.beam_size, device_of(self.members[0])) if self.scorers.has_own_steppers else 1
        )
        found = side_by_side(self._beam_search, [batch.select(range(lane, len(batch), lanes)) for lane in range(lanes)])
        return [found[place % lanes][place // lanes] for place in range(len(batch))]

    @torch.no_grad()  # Each thread has its own mode.
    def _beam_search(self, batch: Batch) -> list[list[Hypothesis]]:
        limits = [self.limit(example) for example in batch.examples]
        return self._new_search().run(self.scorers.eager(batch, max(limits) + 1), limits, device_of(self.members[0]))

    def _new_search(self) -> BeamSearch:
        length_penalty = self.len_penalty if self.normalize_scores else 0.0
        return BeamSearch(self.beam_size, self.min_len, length_penalty)

    @property
    def _is_plain_beam_search(self) -> bool:
        extras = (self.repeat_ngram_blocker, self.lm_model, self.token_indices_to_suppress)
        return type(self.search) is search.BeamSearch and self.temperature == 1 and all(x is None for x in extras)
