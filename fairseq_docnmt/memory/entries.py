"""The pairs of a memory, read from any parallel text, without those that are no translations."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from fairseq_docnmt.corpus.aligned import AlignedFiles, Row
from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import plain
from fairseq_docnmt.text.copied_words import copied_words
from fairseq_docnmt.text.lines import compose, is_stream, read_raw_lines
from fairseq_docnmt.text.words import sentence_spans

MAX_PAIRS = 3_000_000
MAX_WORDS, MAX_CHARACTERS = 250, 2500
FAULTS = ("empty", "untranslated", "overlong")
_INNER_STOP = re.compile(r"[.!?…]\S?\s+\S|[。！？].")
_MOST_LENGTH_RATIO = 2.0


class Entry(NamedTuple):
    source: str
    target: str
    date: int = 0
    """When it was last changed, as YYYYMMDDhhmmss, or 0."""
    follows: bool = False
    """Whether it comes right after the entry before it, in one document."""


def rows_in(name: str, languages: tuple[str, str]) -> Iterator[Row]:
    """Yield the pairs of whatever `prepare` takes as a prefix, with their own spaces and codes."""
    files = files_of(name, languages)
    source = files.texts[0]
    if source.format is plain.FORMAT and not is_stream(source.path):  # Counting is far quicker than indexing.
        _limit(name, sum(map(bool, islice(read_raw_lines(source.path), 2 * MAX_PAIRS + 1))))
    texts = [replace(text, is_memory=True) for text in files.texts]
    pairs = 0
    for row in AlignedFiles(texts, files.docids, keeps_spaces=True).rows():
        pairs += not row.is_separator
        _limit(name, pairs)
        yield row


def rows_of(pairs: Iterable[tuple[str, str]]) -> Iterator[Row]:
    for number, pair in enumerate(pairs, 1):
        _limit("The memory", number)
        yield Row(tuple(map(compose, pair)), opens_document=False)


def usable(rows: Iterable[Row], languages: tuple[str, str], counts: Counter[str]) -> Iterator[Entry]:
    """Leave out the pairs that have one of the `FAULTS`. Count those of each, and those that are `used`."""
    follows = False
    for row in rows:
        source, target = (text.strip() for text in row.texts)
        if row.is_separator:
            follows = False
        elif fault := _fault(source, target, languages):
            counts[fault] += 1
            follows = False
        else:
            counts["used"] += 1
            yield Entry(source, target, row.date, follows and not row.opens_document)
            follows = True


def sentences_in(entry: Entry, languages: tuple[str, str]) -> list[Entry]:
    """Return the pairs of sentences in an entry of several, if both sides agree on their number and lengths."""
    if not (_INNER_STOP.search(entry.source) and _INNER_STOP.search(entry.target)):
        return []
    sides = zip(entry[:2], languages, strict=True)
    sources, targets = ([text[start:end] for start, end in sentence_spans(text, code)] for text, code in sides)
    if len(sources) < 2 or len(sources) != len(targets):
        return []
    usual, pairs = len(entry.target) / len(entry.source), list(zip(sources, targets, strict=True))
    ratios = [(len(target) + 10) / (usual * len(source) + 10) for source, target in pairs]
    if max(ratios) > _MOST_LENGTH_RATIO or min(ratios) < 1 / _MOST_LENGTH_RATIO:
        return []
    return [Entry(*pair, entry.date) for pair in pairs if not _fault(*pair, languages)]


def _fault(source: str, target: str, languages: tuple[str, str]) -> str | None:
    if not (source and target):
        return "empty"
    longest = max(len(source), len(target))
    if longest > MAX_CHARACTERS or (longest > MAX_WORDS and max(len(source.split()), len(target.split())) > MAX_WORDS):
        return "overlong"
    # A name or a command is its own translation.
    return "untranslated" if source == target and copied_words(source, target, languages) else None


def _limit(name: str, pairs: int) -> None:
    if pairs > MAX_PAIRS:
        raise UserError(f"{name} has more than {MAX_PAIRS:,} pairs, the most for one memory. Split it, or filter it.")
