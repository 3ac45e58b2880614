"""What the aligner knows of a sentence: its text and place, and what an encoder makes of it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

WORD_SCALE = 127


@dataclass(frozen=True)
class Unit:
    """One sentence of a document, as plain text."""

    text: str
    line: int = 0
    paragraph: int | None = None
    """The number of its paragraph, heading, cell or message, if the file shows where those end."""
    key: Hashable | None = None
    """In a catalogue or a string file, the name of its message."""
    seconds: tuple[int, int] | None = None
    """In subtitles, when its cues come and go."""
    document: str | None = None
    """Its document, in a file that holds several."""


class Encoded(NamedTuple):
    """A sentence's vectors, which lie near those of its translations."""

    sentence: np.ndarray
    """[width], of length 1."""
    words: np.ndarray
    """[subwords, width] in int8, which keeps a book's within memory. Their lengths mean nothing."""


Encoder = Callable[[Sequence[str]], list[Encoded]]


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def quantised(words: np.ndarray) -> np.ndarray:
    """Return word vectors as `Encoded` holds them."""
    largest = np.maximum(np.abs(words).max(axis=1, keepdims=True), 1e-9)
    return np.rint(words * (WORD_SCALE / largest)).astype(np.int8)
