"""A translator's past work, and what it offers for a sentence."""

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np

from fairseq_docnmt.data.examples import Gate, Voters
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.digests import model_digest
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.memory.cache import Arrays, cached
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.memory.exact import Query
from fairseq_docnmt.memory.fitting import LEAST_ENTRIES, fitted_gate, held_out
from fairseq_docnmt.memory.index import Index, Neighbours
from fairseq_docnmt.memory.matches import MatchEncoder
from fairseq_docnmt.memory.selection import Offer, near_matches
from fairseq_docnmt.memory.sources import Pair, files_in, index_of, index_of_pairs
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.members import format_of
from fairseq_docnmt.search.output_layer import has_output_layer, output_layer_of
from fairseq_docnmt.search.votes import SAFE_GATE
from fairseq_docnmt.text.lines import compose

logger = logging.getLogger(__name__)

_ENTRIES_A_PAGE = 256
"""Remembered pairs are indexed so many at a time, so that one more costs little."""
_RIVALS, _SAMPLED_TARGETS = 32, 2000
_UNRELATED = 0.53
"""A large memory that has less of a sentence is about something else, and gets no vote. A small one seldom has more."""


class Memory:
    """Indexes in the order in which they win: remembered pairs, a catalogue's own, and then the given ones."""

    def __init__(self, models: Sequence[Model], source: Side, target: Side, bare: bool) -> None:
        self._models, self._sides, self._bare = models, (source, target), bare
        self._languages, self._given = (source.language, target.language), list[Index]()
        self._pages: list[Index] = []
        """The remembered pairs, newest first."""
        self._last_page: list[Entry] = []
        self._remembering = threading.Lock()
        self.files: list[Path] = []
        self.encoder = self._encoder(bare)

    def load(self, sources: Sequence[str | list[Pair]]) -> "Memory":
        for model in self._models if sources else ():
            output_layer_of(model)
        self.files = [path for source in sources for path in files_in(source, self._languages)]
        self._given = [index for source in sources if len(index := index_of(source, self._languages))]
        return self

    def led_by(self, pairs: Sequence[Pair]) -> "Memory":
        """Return a memory for one catalogue, whose own pairs come before the given ones."""
        own = index_of_pairs(pairs, self._languages) if pairs else ()
        if not isinstance(own, Index) or not len(own):
            return self
        memory = Memory(self._models, *self._sides, self._bare)
        memory._given, memory._pages = [own, *self._given], self._pages
        if self._can_fit:  # A gate for each catalogue would take long, and differ little.
            memory.gates = self.gates
        return memory

    def remember(self, source: str, target: str) -> None:
        source, target = compose(source).strip(), compose(target).strip()
        if not (source and target):
            raise UserError("A source and its translation cannot be blank.")
        with self._remembering:
            is_full = len(self._last_page) in (0, _ENTRIES_A_PAGE)
            self._last_page = [*([] if is_full else self._last_page), Entry(source, target)]
            self._pages[: not is_full] = [Index.of(self._last_page, self._languages)]

    def __bool__(self) -> bool:
        return bool(self._pages or self._given)

    def exact(self, query: Query, neighbours: Neighbours) -> Iterator[Entry]:
        """Yield the entries with a query's key, best first."""
        for index in [*self._pages, *self._given]:
            entries = [index[row] for row in islice(index.with_key(query.key, neighbours), _RIVALS)]
            yield from sorted(entries, key=lambda entry: not query.has_placeholders_of(entry))

    def near(self, key: str) -> Offer | None:
        indexes = [*self._pages, *self._given]
        offer, small = near_matches(key, indexes), [index for index in indexes if len(index) < LEAST_ENTRIES]
        if offer is None or offer.familiarity >= _UNRELATED or len(small) == len(indexes):
            return offer
        own = near_matches(key, small)
        return offer._replace(voting=own.voting if own else [])

    def voters(self, offer: Offer) -> Voters | None:
        voters = self.encoder.voters(offer) if all(map(has_output_layer, self._models)) else None
        return voters and replace(voters, gates=self.gates)

    def sampled_translations(self) -> list[str]:
        """Return enough of the leading memory's translations to show its typography."""
        return [index[row].target for index in self._given[:1] for row in index.sample(_SAMPLED_TARGETS)]

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        """Each member's, fitted when the first sentence needs votes."""
        if not self._can_fit:
            return (SAFE_GATE,) * len(self._models)
        # Without stand-ins, so that one gate serves `docnmt translate` and fairseq-generate.
        sample = cache(partial(held_out, self._given, self._encoder(bare=True)))
        contents = [hashlib.sha256(index.text.data).digest() for index in self._given]

        def fit(model: Model) -> Arrays:
            logger.info("fitting the memory's weight to the model; this is done once")
            return {"gate": np.array(fitted_gate(model, sample()))}

        found = [cached((contents, model_digest(model)), partial(fit, model)) for model in self._models]
        return tuple(tuple(arrays["gate"].tolist()) for arrays in found)

    @property
    def _can_fit(self) -> bool:
        return sum(map(len, self._given)) >= LEAST_ENTRIES and all(map(has_output_layer, self._models))

    def _encoder(self, bare: bool) -> MatchEncoder:
        return MatchEncoder(*self._sides, [format_of(model).budget for model in self._models], bare)
