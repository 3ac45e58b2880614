"""An ensemble's search: token ids in, hypotheses out, and no retries."""

import logging
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import compress
from typing import Any, cast

import torch
from fairseq import search
from fairseq.data import Dictionary
from fairseq.sequence_generator import SequenceGenerator

from fairseq_docnmt.data.batches import BatchFormat, Sample
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.batch import Batch, batches_by_length
from fairseq_docnmt.search.beam import BeamSearch
from fairseq_docnmt.search.fairseq_ensemble import ScoredEnsemble
from fairseq_docnmt.search.flow import Flow, Hypothesis, InRounds, run_through
from fairseq_docnmt.search.graphed_search import GraphedSearch
from fairseq_docnmt.search.limited_scorer import within_limits
from fairseq_docnmt.search.members import Rivals, context_of, device_of, format_of, require_unchanged_files
from fairseq_docnmt.search.parallel import lanes_for, side_by_side
from fairseq_docnmt.search.pruned.admission import Room
from fairseq_docnmt.search.pruned.beam import ShrinkingBeams
from fairseq_docnmt.search.scorer_factory import ScorerFactory
from fairseq_docnmt.search.window_consulting import window_sways
from fairseq_docnmt.search.window_mixing import CANDIDATES, WordChoice

logger = logging.getLogger(__name__)

USUAL_LIMITS = {"max_len_a": 2, "max_len_b": 10, "least_limit": 200}
"""An output may have twice its source's tokens and 10 more, and at least 200."""
MAX_BEAM = 1000
_TOKENS_A_SENTENCE = 64
"""A batch of longer sentences holds fewer of them."""
_SHRINKING_TOKENS_A_SENTENCE = 13
"""The same for a search whose rows shrink."""
_SHRINKING_SENTENCES, _SOURCE_KEYS_BYTES = (128, 512), 41_000_000
"""Such a search holds as many sentences as have so many bytes of keys in a member, within that range."""
_MOST_SHRINKING_ROWS, _MOST_FIRST_SLOTS = 6144, 1 << 14


class Search(SequenceGenerator):
    """The loop's `Decoder`: our beam search where the options allow it, and otherwise, or with `stock`, fairseq's."""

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
        cuda_graphs: bool | None = None,
        prune: float = 0.0,
        prunes_only_to_shrink: bool = False,
        **options: Any,
    ) -> None:
        if options.get("beam_size", 1) > MAX_BEAM:
            raise UserError(f"--beam is at most {MAX_BEAM:,}: memory grows with its square, and over 12 seldom helps.")
        super().__init__(ScoredEnsemble(models), dictionary, **options)
        self.members, self.least_limit, self.stock, self.prune = list(models), least_limit, stock, prune
        is_on_cpu = device_of(models[0]).type == "cpu"
        self.context, self.source_dictionary = context_of(models), models[0].encoder.dictionary
        self.target_dictionary = dictionary
        self.max_source = min(format_of(model).budget.source for model in models)
        specs = [model.spec for model in models if hasattr(model, "spec")]
        self.longest_output = min((spec.longest_output for spec in specs if spec.longest_output), default=None)
        self.scorers = ScorerFactory(self.members, self.beam_size, self.vocab_size, self.unk_penalty, int8)
        uses_graphs = device_of(models[0]).type == "cuda" if cuda_graphs is None else cuda_graphs
        self._graphed = GraphedSearch() if uses_graphs else None
        if prunes_only_to_shrink and not self.shrinks:
            self.prune = 0.0
        rows = 512 if is_on_cpu else 2048
        self.batch_size = batch_size or (
            self._shrinking_batch_size() if self.shrinks else max(1, rows // self.beam_size)
        )
        self._too_many = sys.maxsize
        self._one_at_a_time = threading.RLock()
        """Threads take turns where fairseq's search, its decoders or a graph keep their state on shared objects."""
        if not prune >= 0:
            raise UserError(f"--prune is a number of nats, such as 1.5, or 0 for the exact search; not {prune}.")
        if prune and not self._is_own_search:
            raise UserError(
                "--prune does not work with fairseq's own search, which --stock-generator, sampling, diverse beams, "
                "a temperature and n-gram blocking take. Drop one."
            )
        if int8 and not (is_on_cpu and self.scorers.has_own_steppers):
            raise UserError("int8 works on the CPU, for Transformers and fconv. Add --cpu, or use another precision.")

    @property
    def device(self) -> torch.device:
        return device_of(self.members[0])

    def flow(self) -> Flow:
        if not self.shrinks:
            return InRounds(self.decode_all)
        require_unchanged_files(self.members)
        room = Room(self.batch_size, _SHRINKING_TOKENS_A_SENTENCE * self.batch_size)
        rivals = CANDIDATES if self.can_consult_window else 0
        return ShrinkingBeams(
            self._beam_search, self.scorers.shrinking(min(2 * room.tokens, _MOST_FIRST_SLOTS)), room, self.limit, rivals
        )

    def decode_all(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """Return the hypotheses of any number of sentences, best first."""
        found: dict[int, list[Hypothesis]] = {}
        for places in [list(range(len(examples)))] if self.shrinks else self.batches(examples):
            found.update(zip(places, self.decode([examples[place] for place in places]), strict=True))
        return [found[place] for place in range(len(examples))]

    def batches(self, examples: Sequence[Example]) -> Iterator[list[int]]:
        """Yield the places of the examples that are searched together."""
        lengths = [len(example.source) for example in examples]
        tokens = _TOKENS_A_SENTENCE * self.batch_size
        if any(example.voters for example in examples):  # The states of their matches need room too.
            tokens //= 2
        return batches_by_length(lengths, tokens, self.batch_size)

    def decode(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """Search one batch. If memory does not hold it, it is halved, as later ones are."""
        if self.shrinks:
            return run_through(self.flow(), examples)
        require_unchanged_files(self.members)
        if len(examples) < self._too_many:
            is_shared = self._graphed or not (self._is_own_search and self.scorers.has_own_steppers)
            try:
                with self._one_at_a_time if is_shared else nullcontext():
                    return Batch(examples).longest_first(self._search)
            except torch.OutOfMemoryError:
                if len(examples) == 1:
                    raise UserError("The GPU's memory cannot hold one sentence. Lower --beam, or use --cpu.") from None
            logger.warning(f"out of memory with {len(examples)} sentences; halving the batch")
            self._too_many = len(examples)
            self._graphed = self._graphed and GraphedSearch()
            torch.cuda.empty_cache()  # Outside the handler, whose traceback holds the failed batch's tensors.
        half = len(examples) // 2
        return self.decode(examples[:half]) + self.decode(examples[half:])

    @torch.no_grad()
    def decode_like_fairseq(self, examples: Sequence[Example], **constraints: object) -> list[list[Hypothesis]]:
        """Search one batch with fairseq's search, which has one length limit for all: here the longest sentence's."""
        net_input: Sample = {name: ids.to(self.device) for name, ids in BatchFormat().encoder_input(examples).items()}
        sample: Sample = {"net_input": net_input}
        if not isinstance(self.search, search.DiverseBeamSearch):  # It would take the ids for places in the batch.
            sample["id"] = torch.tensor([example.index for example in examples]).to(self.device)
        with self._one_at_a_time:
            saved = self.max_len_a, self.max_len_b, self.max_len
            limit, room = max(map(self.limit, examples)), min(map(self._room, examples))
            scorer = self.scorers.for_fairseq(Batch(examples), limit + 1)
            net_input["scorer"] = within_limits(scorer, examples, [min(limit, room)] * len(examples))
            self.max_len_a, self.max_len_b, self.max_len = 0, limit, room + 1
            try:
                return self._generate(sample, **constraints)
            finally:
                self.max_len_a, self.max_len_b, self.max_len = saved

    def likelihoods(self, examples: Sequence[Example]) -> list[float]:
        with self._one_at_a_time:
            return torch.stack([reader.likelihoods(examples) for reader in self.scorers.match_states]).mean(0).tolist()

    @property
    def prunes(self) -> bool:
        return bool(self.prune)

    @property
    def shrinks(self) -> bool:
        """Whether dropped hypotheses lose their rows, and sentences join as others end."""
        return self.prunes and not self._graphed and self.scorers.can_shrink

    @property
    def can_consult_window(self) -> bool:
        return len(self.members) == 1 and format_of(self.members[0]).window_is_untrained and self.shrinks

    def window_sways(self, examples: Sequence[Example], rivals: Sequence[Rivals]) -> list[bool]:
        choice = cast(WordChoice, self.scorers.mixing(self.members[0]))
        fitting = [place for place, example in enumerate(examples) if self.has_window(replace(example, target=None))]
        asked = [examples[place] for place in fitting], [rivals[place] for place in fitting]
        swayed = set(compress(fitting, window_sways(self.scorers.match_states[0], choice, *asked)))
        return [place in swayed for place in range(len(examples))]

    def limit(self, example: Example) -> int:
        wanted = int(self.max_len_a * len(example.source) + self.max_len_b)
        return min(max(wanted, self.least_limit), self._room(example))

    def writable(self, example: Example) -> int:
        # Earlier output counts, except in a window: there the sentence alone decides where the output ends.
        formats = map(format_of, self.members)
        return min(form.budget.output - (0 if form.context.window else len(form.prefix(example))) for form in formats)

    def has_window(self, example: Example) -> bool:
        return any(format_of(model).has_window(example) for model in self.members)

    def _shrinking_batch_size(self) -> int:
        least, most = _SHRINKING_SENTENCES
        fitting = _SOURCE_KEYS_BYTES // (self.scorers.key_bytes * _SHRINKING_TOKENS_A_SENTENCE)
        return min(max(least, fitting), most, _MOST_SHRINKING_ROWS // self.beam_size)

    def _room(self, example: Example) -> int:
        formats = map(format_of, self.members)
        return self.max_len - max(len(form.decoder_start) + len(form.prefix(example)) for form in formats)

    @property
    def _is_own_search(self) -> bool:
        extras = (self.repeat_ngram_blocker, self.lm_model, self.token_indices_to_suppress)
        is_plain = type(self.search) is search.BeamSearch and self.temperature == 1
        return is_plain and all(extra is None for extra in extras) and not self.stock

    @torch.no_grad()
    def _search(self, batch: Batch) -> list[list[Hypothesis]]:
        if not self._is_own_search:
            return self.decode_like_fairseq(batch.examples)
        # Limits are followed on the host, and a memory's states have no static shape.
        is_free = not any(example.limits or example.voters for example in batch.examples)
        if self._graphed and is_free and self.scorers.has_own_steppers and self.scorers.has_final_weights:
            limits = list(map(self.limit, batch.examples))
            return self._graphed.run(
                self._beam_search, self.scorers.for_graphs(batch), limits, self._beam_search.margins(batch.examples)
            )
        # Another decoder may keep state in its modules, which two lanes could not share.
        lanes = lanes_for(len(batch), self.beam_size, self.device) if self.scorers.has_own_steppers else 1
        found = side_by_side(self._search_eagerly, [Batch(batch.examples[lane::lanes]) for lane in range(lanes)])
        return [found[place % lanes][place // lanes] for place in range(len(batch))]

    @torch.no_grad()  # Each thread has its own mode.
    def _search_eagerly(self, batch: Batch) -> list[list[Hypothesis]]:
        limits = list(map(self.limit, batch.examples))
        scorer = within_limits(self.scorers.eager(batch, max(limits) + 1), batch.examples, limits)
        return self._beam_search.run(scorer, limits, self._beam_search.margins(batch.examples), self.device)

    @property
    def _beam_search(self) -> BeamSearch:
        return BeamSearch(self.beam_size, self.min_len, self.len_penalty if self.normalize_scores else 0.0, self.prune)
