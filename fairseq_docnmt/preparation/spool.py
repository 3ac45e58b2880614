"""The first pass of `prepare`: read, tokenise and clean a split into scratch files, and index its documents."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from fairseq_docnmt.corpus.aligned import AlignedFiles, Row
from fairseq_docnmt.corpus.cleaning import count_words, drop_by_length, drop_held_out
from fairseq_docnmt.corpus.dropped import BLANK, HELD_OUT, TOO_LONG, Dropped
from fairseq_docnmt.corpus.held_out import HeldOut
from fairseq_docnmt.data.documents import DocumentIndex
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.preparation.workers import map_chunks
from fairseq_docnmt.text.pipeline import Pipeline


class Cleaning(NamedTuple):
    """What training text must not hold, and the record of what it loses."""

    max_words: int
    held_out: HeldOut
    dropped: Dropped


class Spool:
    """One split's tokenised text."""

    def __init__(self, prefix: Path, pipelines: Sequence[Pipeline], cleaning: Cleaning | None, workers: int) -> None:
        self.name = prefix.name
        self.paths = {pipeline.language: Path(f"{prefix}.{pipeline.language}") for pipeline in pipelines}
        self.pipelines, self.cleaning, self.workers = pipelines, cleaning, workers
        self.sentences = 0
        self.words: Counter[str] = Counter()
        self.dropped = cleaning.dropped.counts if cleaning else Counter[str]()
        self._indexes: list[DocumentIndex] = []

    def add(self, files: AlignedFiles, rows: Iterable[Row]) -> None:
        watcher = _BoundaryWatcher()
        rows = watcher.watch(tqdm(rows, desc=f"reading {self.name}", unit=" lines", disable=None, leave=False))
        dropped_before = self.dropped.copy()
        if self.cleaning:
            rows = drop_held_out(rows, self.cleaning.held_out, self.cleaning.dropped)
        if any(pipeline.moses for pipeline in self.pipelines):
            rows = chain.from_iterable(map_chunks(_tokenize, self.pipelines, rows, self.workers))
        if self.cleaning:
            rows = drop_by_length(rows, self.cleaning.max_words, self.cleaning.dropped)
        starts, size = self._write(rows)
        if size == 0:
            raise self._nothing_in(files, self.dropped - dropped_before)
        self.sentences += size
        marked = DocumentIndex(np.append(np.asarray(starts), size), np.ones(len(starts), dtype=bool))
        self._indexes.append(marked if watcher.has_boundaries else DocumentIndex.without_boundaries(size))

    @property
    def documents(self) -> DocumentIndex:
        return DocumentIndex.concatenate(self._indexes)

    def lines(self, language: str) -> Iterator[str]:
        with open(self.paths[language], encoding="utf-8", newline="\n") as file:
            yield from (line[:-1] for line in file)

    def sample(self, language: str, size: int) -> Iterator[str]:
        """At most `size` lines, evenly spread."""
        total = self.sentences
        return (line for index, line in enumerate(self.lines(language)) if index * size % total < size)

    def summary(self) -> dict[str, Any]:
        documents = self.documents
        return {
            "sentences": self.sentences,
            "documents": len(documents),
            "has_boundaries": documents.has_boundaries,
            "dropped": {BLANK: 0, TOO_LONG: 0, **self.dropped},
            "words": {language: self.words[language] for language in self.paths},
        }

    def _write(self, rows: Iterable[Row]) -> tuple[Sequence[int], int]:
        starts, size = array("q"), 0
        with ExitStack() as stack:
            files: list[tuple[str, IO[str]]] = []
            for language, path in self.paths.items():
                files.append((language, stack.enter_context(open(path, "a", encoding="utf-8", newline="\n"))))
            for row in rows:
                if row.opens_document:
                    starts.append(size)
                size += 1
                for (language, file), text in zip(files, row.texts, strict=False):
                    file.write(f"{text}\n")
                    self.words[language] += count_words(text)
        return starts, size

    def _nothing_in(self, files: AlignedFiles, dropped: Counter[str]) -> UserError:
        if dropped[HELD_OUT]:
            return UserError(
                f"Nothing of {files.texts[0]} is left to train on, since its sentences are in a dev or test set. Give "
                "--validpref and --testpref other text, or add --keep-held-out if their scores do not matter."
            )
        if self.cleaning and dropped[TOO_LONG] > dropped[BLANK]:
            return UserError(
                f"The lines of {files.texts[0]} are too long: each has more than --max-words "
                f"{self.cleaning.max_words}. One sentence a line is expected, with a blank line between documents. "
                "Split them, or raise the limit."
            )
        if dropped:
            return UserError(
                f"Every line of {files.texts[0]} was dropped, as blank on one side. Check that the files align."
            )
        purpose = "Training" if self.cleaning else "A dev or test set"
        unit = "sentence pair" if len(self.paths) > 1 else "sentence"
        return UserError(f"{files.texts[0]} is empty. {purpose} needs at least one {unit}.")


class _BoundaryWatcher:
    """Notes whether the text itself marks documents, before cleaning adds boundaries of its own."""

    def __init__(self) -> None:
        self.documents, self.has_boundaries = 0, False

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if row.opens_document:
                self.documents += 1
                self.has_boundaries = self.documents > 1 or row.document_id is not None
            yield row


def _tokenize(pipelines: Sequence[Pipeline], rows: list[Row]) -> list[Row]:
    return [row._replace(texts=tuple(map(Pipeline.tokenize, pipelines, row.texts))) for row in rows]
