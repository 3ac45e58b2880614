"""A split as examples whose neighbours are found by index."""

import uuid
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from fairseq.data import FairseqDataset, data_utils

from fairseq_docnmt.data.batches import BatchFormat, Sample
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.folder import Sentences, Split
from fairseq_docnmt.data.languages import EOS, UNK
from fairseq_docnmt.specification.context import SOURCE, TARGET

_DOCUMENTS_AT_ONCE = 256


def with_examples(batch: Sample, examples: Sequence[Example], batch_format: BatchFormat) -> Sample:
    """A collated batch that also carries its examples, in its own order, and names its format."""
    by_index = {example.index: example for example in examples}
    return {**batch, "examples": [by_index[index] for index in batch["id"].tolist()], "batch_format": batch_format}


def rounded_size(size: Any) -> Any:
    """Up to an even number, and from 16 to one of four sizes in each doubling: 20, 24, 28, 32, 40 and so on."""
    step = 2 ** np.maximum(1, np.frexp(size - 1)[1] - 3)
    return -(-size // step) * step


class DocumentDataset(FairseqDataset):
    """Batches are in `batch_format`. Outside training they also carry their examples, with `depth` earlier
    sentences, from which any model can make its own input."""

    by_key: "WeakValueDictionary[str, DocumentDataset]" = WeakValueDictionary()
    """A batch names its dataset by `key`, since it may have passed through a worker process."""

    def __init__(self, split: Split, batch_format: BatchFormat, *, is_training: bool, depth: int = 0) -> None:
        self.split, self.batch_format, self.is_training = split, batch_format, is_training
        self.key = uuid.uuid4().hex
        self.by_key[self.key] = self
        self.depth = max(depth, batch_format.context.depth)
        self.source_sizes = np.asarray(split.source.sizes)
        self.target_sizes = None if split.target is None else np.asarray(split.target.sizes)
        self.before, self.after = split.documents.neighbour_counts(trust_unmarked=not is_training)
        self.replayed: list[tuple[int, float]] = []
        """For each earlier corpus at the end of the split, its size and the share of it that an epoch draws."""
        self.context_dropout = 0.0
        self.word_dropout = 0.0
        """The chance that a token of the current source is hidden, so that context must make up for it."""
        self.keeps_documents_whole = False
        """Batches of whole documents: quicker for a model that reads its own output, and the same in result."""
        self.rounds_lengths = False
        """Batches of a few fixed shapes, for CUDA graphs. Their padding then counts towards the limit of tokens."""
        self.counts_tokens = True
        """If batches count only sentences, neighbours leave the order alone, so a baseline gets the same batches."""
        self.least_batches = 1
        """One for each shard of fairseq-generate, which fails on a shard with none."""
        self._hides_context = np.zeros(len(self), dtype=bool)
        self._word_seed = 0

    def __len__(self) -> int:
        return len(self.source_sizes)

    def __getitem__(self, index: int) -> Example:
        index = int(index)
        earlier = range(index - min(self.depth, self.before[index]), index)
        has_next = self.depth and self.after[index]

        def around(side: Sentences | None) -> tuple[Any, list[np.ndarray], np.ndarray | None]:
            if side is None:
                return None, [], None
            following = side[index + 1].numpy() if has_next else None
            return side[index].numpy(), [side[place].numpy() for place in earlier], following

        source, source_before, source_after = around(self.split.source)
        target, target_before, target_after = around(self.split.target)
        hides_context = bool(self._hides_context[index])
        if self.word_dropout and source_before and not hides_context:
            is_hidden = np.random.default_rng((self._word_seed, index)).random(len(source)) < self.word_dropout
            source = np.where(is_hidden & (source != EOS), UNK, source)
        return Example(source, target, source_before, source_after, target_before, target_after, index, hides_context)

    def collater(self, samples: Sequence[Example]) -> Sample:
        if not samples:
            return {}
        batch = self.batch_format.collate(samples)
        return batch if self.is_training else {**with_examples(batch, samples, self.batch_format), "dataset": self.key}

    def documents_of(self, indices: Sequence[int]) -> list[Example]:
        """Every sentence of the documents that hold these, in order."""
        spans = {(index - self.before[index], index + self.after[index] + 1) for index in indices}
        return [self[index] for span in sorted(spans) for index in range(*span)]

    def size(self, index: int) -> tuple[int, int]:
        return self.source_sizes[index], 0 if self.target_sizes is None else self.target_sizes[index]

    def num_tokens(self, index: int) -> int:
        return int(self.num_tokens_vec(np.array([index]))[0])

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        """An example counts by the longest sequence that it uses."""
        longest = np.maximum.reduce(self._lengths(indices))
        return rounded_size(longest) if self.rounds_lengths else longest

    def ordered_indices(self) -> np.ndarray:
        """fairseq seeds numpy by the epoch first, so each epoch has its own draws, and the same ones when resumed."""
        if self.keeps_documents_whole:
            return np.arange(len(self))
        if self.context_dropout:
            self._hides_context = np.random.random(len(self)) < self.context_dropout
        if self.word_dropout:
            self._word_seed = np.random.randint(2**31)
        indices = np.random.permutation(self._draw()) if self.is_training else np.arange(len(self))
        lengths = self._lengths(indices)
        keys = [lengths[1], lengths[0]]  # fairseq's order: by source length, then by target length.
        if (len(lengths) > 2 and (self.counts_tokens or self.target_sizes is None)) or self.rounds_lengths:
            keys.append(np.maximum.reduce(lengths))
        return indices[np.lexsort(keys)]

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: tuple[int, int]) -> tuple[np.ndarray, list[int]]:
        # Only the pair itself can be too long: context is cut to fit.
        sizes = self.source_sizes, self.target_sizes
        return data_utils.filter_paired_dataset_indices_by_size(*sizes, indices, max_sizes)

    def batch_by_size(
        self,
        indices: np.ndarray,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        required_batch_size_multiple: int = 1,
    ) -> list[np.ndarray]:
        if len(indices) == 0:
            return []
        if self.keeps_documents_whole:
            starts = np.flatnonzero(self.before[indices] == 0)
            starts = starts if len(starts) >= self.least_batches else np.arange(len(indices))
            documents = max(1, min(max_sentences or _DOCUMENTS_AT_ONCE, len(starts) // self.least_batches))
            return np.split(indices, starts[::documents][1:])
        # An example over the limit gets a batch of its own, where fairseq aborts (#2998).
        sizes = self.num_tokens_vec(indices).astype(np.int64).clip(max=max_tokens or np.iinfo(np.int64).max)
        batches = data_utils.batch_by_size(indices, self.num_tokens, sizes, max_tokens, max_sentences)
        while not self.is_training and len(batches) < min(self.least_batches, len(indices)):
            largest = int(np.argmax(list(map(len, batches))))
            batches[largest : largest + 1] = np.array_split(batches[largest], 2)
        return batches

    def _draw(self) -> np.ndarray:
        """One epoch's examples."""
        start = len(self) - sum(size for size, _ in self.replayed)
        parts = [np.arange(start)]
        for size, share in self.replayed:
            parts.append(start + np.random.choice(size, round(share * size), replace=False))
            start += size
        return np.concatenate(parts)

    def _lengths(self, indices: np.ndarray) -> list[np.ndarray]:
        """The sizes of the source, of the target, and of each further sequence that the model is given."""
        context, shows_context = self.batch_format.context, ~self._hides_context[indices]
        offsets = range(0, -context.depth - 1, -1)
        sizes = {side: [self._sizes(side, indices, offset) for offset in offsets] for side in (SOURCE, TARGET)}
        kept = self.batch_format.layout.fit(sizes[SOURCE], sizes[TARGET], self.batch_format.budget)
        lengths = [sizes[side][0] + shows_context * earlier.tokens for side, earlier in zip(sizes, kept, strict=True)]
        for span in (*context.predicted_spans.values(), *context.encoder_spans.values()):
            following = [self._sizes(span.side, indices, 1)] if span.following else []
            lengths.append(np.sum([*sizes[span.side][1 : 1 + span.earlier], *following], axis=0))
        return lengths

    def _sizes(self, side: str, indices: np.ndarray, offset: int) -> np.ndarray:
        """The size of the sentence `offset` places on, or 0 where the document has none."""
        sizes = self.source_sizes if side == SOURCE else self.target_sizes
        if sizes is None:
            return np.zeros(len(indices), dtype=np.int32)
        exists = (self.after if offset > 0 else self.before)[indices] >= abs(offset)
        return sizes.take(indices + offset, mode="clip") * exists
