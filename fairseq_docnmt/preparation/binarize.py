"""The second pass of `prepare`: tokenised text to fairseq's .bin and .idx files."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fairseq.data import Dictionary
from fairseq.data.indexed_dataset import best_fitting_int_dtype

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.data.languages import UNK
from fairseq_docnmt.preparation.workers import map_chunks
from fairseq_docnmt.text.pipeline import Pipeline

_END = "</s>"
_BLOCK_TOKENS = 1 << 20


class _Chunk(NamedTuple):
    types: list[str]
    tokens: np.ndarray
    """Indices into `types`."""
    sizes: list[int]


@dataclass
class EncodedText:
    """Text numbered in order of appearance, so that it is split once although its dictionary comes afterwards."""

    scratch: Path
    types: list[str]
    counts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def encode(cls, lines: Iterable[str], pipeline: Pipeline, scratch: Path, workers: int) -> "EncodedText":
        numbers: dict[str, int] = defaultdict(count().__next__)
        counts, sizes = np.zeros(0, dtype=np.int64), array("i")
        with open(scratch, "wb") as file:
            for chunk in map_chunks(_segment, [pipeline], lines, workers):
                tokens = np.array([numbers[token] for token in chunk.types], dtype=np.int32)[chunk.tokens]
                file.write(tokens.tobytes())
                counts = np.pad(counts, (0, len(numbers) - len(counts))) + np.bincount(tokens, minlength=len(numbers))
                sizes.extend(chunk.sizes)
        return cls(scratch, list(numbers), counts, np.asarray(sizes))

    def write(self, prefix: str, dictionary: Dictionary) -> dict[str, int]:
        """Write PREFIX.bin and PREFIX.idx, and count what they hold."""
        dtype = best_fitting_int_dtype(len(dictionary))
        ids = np.array([dictionary.index(token) for token in self.types], dtype=dtype)
        with open(self.scratch, "rb") as source, open(f"{prefix}.bin", "wb") as target:
            while block := source.read(4 * _BLOCK_TOKENS):
                target.write(ids[np.frombuffer(block, dtype=np.int32)].tobytes())
        self.scratch.unlink()
        fairseq_fixes.write_index(Path(f"{prefix}.idx"), self.sizes, dtype)
        return {
            "tokens": int(self.counts.sum()) - len(self.sizes),
            "types": len(self.types) - 1,
            "unknown": int(self.counts[ids == UNK].sum()),
        }


def build_dictionary(texts: Sequence[EncodedText], pipelines: Sequence[Pipeline], max_types: int | None) -> Dictionary:
    dictionary = Dictionary()
    for text in texts:
        for token, frequency in zip(text.types, text.counts.tolist(), strict=True):
            dictionary.add_symbol(token, frequency)
    for token in chain.from_iterable(pipeline.subwords.inventory() for pipeline in pipelines):
        dictionary.add_symbol(token, 0)
    dictionary.finalize(nwords=max_types or -1)
    return dictionary


def _segment(pipelines: Sequence[Pipeline], lines: list[str]) -> _Chunk:
    sentences = pipelines[0].segment(lines)
    for tokens in sentences:
        tokens.append(_END)
    numbers: dict[str, int] = defaultdict(count().__next__)
    ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), dtype=np.int32)
    return _Chunk(list(numbers), ids, list(map(len, sentences)))
