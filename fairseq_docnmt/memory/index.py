"""The entries of one memory, found by their key or by their rare words."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fairseq_docnmt.memory.entries import Entry, sentences_in
from fairseq_docnmt.memory.keys import digest, key_of, terms_in, words_in

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_COLUMNS_AN_ENTRY, _FEWEST_COLUMNS = 16, 1 << 14
_MOST_POSTINGS = 60_000
"""A search reads the lists of its rarest terms up to this length, so its time hardly grows with the memory."""


class Neighbours(NamedTuple):
    """The digests of what stands before a text, and of what stands after it."""

    before: Sequence[int] = ()
    after: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Index:
    """Plain arrays, so that it is stored and read back in one call. An entry of several sentences is followed by each."""

    text: np.ndarray
    """The UTF-8 bytes of each source and target."""
    offsets: np.ndarray
    facts: np.ndarray
    """(entries, 4): the digests of its key and of its two neighbours' keys, and its date."""
    by_key: np.ndarray
    term_starts: np.ndarray
    term_entries: np.ndarray
    term_weights: np.ndarray
    """These three are a sparse matrix of (hashed terms, entries), with tf-idf weights."""

    @classmethod
    def of(cls, entries: Iterable[Entry], languages: tuple[str, str]) -> "Index":
        text, offsets, facts, keys = bytearray(), array("q", [0]), array("q"), list[str]()
        for entry, key, before, after in _with_neighbours(entries, languages):
            for side in entry[:2]:
                text += side.encode(errors="replace")
                offsets.append(len(text))
            facts.extend([digest(key), before, after, entry.date])
            keys.append(key)
        table, terms = np.array(facts).reshape(-1, 4), _terms_by_entry(keys)
        arrays = np.frombuffer(text, np.uint8), np.array(offsets), table, table[:, 0].argsort(kind="stable")
        return cls(*arrays, terms.indptr, terms.indices, terms.data)

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, row: int) -> Entry:
        start, middle, end = self.offsets[2 * row : 2 * row + 3].tolist()
        return Entry(self.text[start:middle].tobytes().decode(), self.text[middle:end].tobytes().decode())

    def sample(self, count: int) -> list[int]:
        """Return so many rows, evenly spread."""
        return sorted(set(np.linspace(0, len(self) - 1, min(count, len(self))).astype(int).tolist()))

    def with_key(self, key: str, neighbours: Neighbours) -> list[int]:
        """Return the rows of a key: those with most of these neighbours first, then the newest, then the last."""
        first, last = (np.searchsorted(self._sorted_keys, digest(key), side) for side in ("left", "right"))
        rows = self.by_key[first:last]
        _, before, after, dates = self.facts[rows].T
        shared = np.isin(before, neighbours.before).astype(int) + np.isin(after, neighbours.after)
        return rows[np.lexsort((rows, dates, shared))[::-1]].tolist()

    def frequencies(self, terms: Sequence[str]) -> np.ndarray:
        """Return the number of entries that have each term."""
        columns = self._columns(terms)
        return self.term_starts[columns + 1] - self.term_starts[columns]

    def nearest(self, terms: Sequence[str], weights: np.ndarray, count: int) -> list[int]:
        """Return the rows with the highest cosines, best first. Of equal ones, the newest comes first."""
        frequencies = self.frequencies(terms)
        rarest = np.argsort(frequencies, kind="stable")
        rarest = rarest[frequencies[rarest].cumsum() - frequencies[rarest] <= _MOST_POSTINGS]
        lists = self._postings[self._columns(terms)[rarest]]
        scores = _sparse(weights[None, rarest].astype(np.float32)) @ lists
        rows, cosines = scores.indices, scores.data
        if len(rows) > count:
            is_near = cosines >= np.partition(cosines, -count)[-count]
            rows, cosines = rows[is_near], cosines[is_near]
        return rows[np.lexsort((rows, self.facts[rows, 3], cosines))[::-1][:count]].tolist()

    @cached_property
    def _sorted_keys(self) -> np.ndarray:
        return self.facts[self.by_key, 0]

    @cached_property
    def _postings(self) -> "csr_array":
        shape = len(self.term_starts) - 1, len(self)
        return _sparse((self.term_weights, self.term_entries, self.term_starts), shape)

    def _columns(self, terms: Sequence[str]) -> np.ndarray:
        return _hashed(([term] for term in terms), len(self.term_starts) - 1).indices


def _with_neighbours(entries: Iterable[Entry], languages: tuple[str, str]) -> Iterator[tuple[Entry, str, int, int]]:
    """Yield each entry and each of its sentences, with its key and the digests of its neighbours, or 0 for none."""
    waiting: tuple[Entry, str, int] | None = None
    for entry in entries:
        key, before = key_of(entry.source), 0
        if waiting:
            before = digest(waiting[1]) if entry.follows else 0
            yield from _with_sentences(*waiting, digest(key) if entry.follows else 0, languages)
        waiting = entry, key, before
    if waiting:
        yield from _with_sentences(*waiting, 0, languages)


def _with_sentences(
    entry: Entry, key: str, before: int, after: int, languages: tuple[str, str]
) -> Iterator[tuple[Entry, str, int, int]]:
    yield entry, key, before, after
    if sentences := sentences_in(entry, languages):
        keys = [key_of(sentence.source) for sentence in sentences]
        digests = [before, *map(digest, keys), after]
        yield from zip(sentences, keys, digests, digests[2:], strict=False)


def _terms_by_entry(keys: Sequence[str]) -> "csr_array":
    columns = max(_FEWEST_COLUMNS, _COLUMNS_AN_ENTRY * len(keys))
    if not keys:
        return _sparse((columns, 0), dtype=np.float32)
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = _hashed((terms_in(words_in(key)) for key in keys), columns)
    return TfidfTransformer().fit(counts).transform(counts, copy=False).T.tocsr()


def _hashed(terms: Iterable[Sequence[str]], columns: int) -> "csr_array":
    from sklearn.feature_extraction import FeatureHasher  # A run without a memory should not wait for scikit-learn.

    return FeatureHasher(columns, input_type="string", dtype=np.float32, alternate_sign=False).transform(terms)


def _sparse(*arguments: Any, **keywords: Any) -> "csr_array":
    from scipy.sparse import csr_array  # A run without a memory should not wait for scipy.

    return csr_array(*arguments, **keywords)
