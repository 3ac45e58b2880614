"""Recognising the sentences of dev and test sets in training text."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.text.words import WORD

_LEAST_TELLING_WORDS = 5
"""A shorter line, such as `Thank you.`, recurs by chance, so one side of it gives nothing away."""
_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())
_SIGNS = regex.compile(r"[^\p{L}\p{M}\p{N}]+|\u02bc")


class HeldOut:
    """The dev and test sets, from rows that hold a source and any number of references."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._pairs: set[tuple[str, ...]] = set()
        self._sources: set[str] = set()
        self._references: set[str] = set()
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        source, *references = row.texts
        key = letters_and_digits(source)
        if key:
            self._pairs.add((key,))
            self._pairs.update((key, letters_and_digits(reference)) for reference in references)
        if _is_telling(source):
            self._sources.add(key)
        self._references.update(map(letters_and_digits, filter(_is_telling, references)))

    def noting(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Add rows as they pass."""
        for row in rows:
            self.add(row)
            yield row

    def __contains__(self, row: Row) -> bool:
        """Whether a training pair is held out, or has a held-out sentence of some length on either side."""
        if not self._pairs:
            return False
        keys = tuple(map(letters_and_digits, row.texts[:2]))
        return keys in self._pairs or keys[0] in self._sources or not self._references.isdisjoint(keys[1:])


def letters_and_digits(text: str) -> str:
    """Return what two spellings of a sentence share, whatever their case, spacing, punctuation and quotes."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Deleting the common signs as bytes is several times faster than the pattern alone.
    rest = folded.encode(errors="replace").translate(None, _ASCII_SIGNS).decode()
    return rest if rest.isalnum() and "\u02bc" not in rest else _SIGNS.sub("", rest)


def _is_telling(text: str) -> bool:
    return len(WORD.findall(text)) >= _LEAST_TELLING_WORDS and bool(letters_and_digits(text))
