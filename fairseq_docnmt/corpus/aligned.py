"""Texts read side by side, as rows that know their document."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.corpus.texts import Text
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import jsonl
from fairseq_docnmt.formats.format import Document, Segment
from fairseq_docnmt.formats.ids import read_ids
from fairseq_docnmt.text.lines import compose, display_name, normalize

MAX_DOCUMENT_SENTENCES = 100_000


class Row(NamedTuple):
    """One segment of each text."""

    texts: tuple[str, ...]
    opens_document: bool
    document_id: str | None = None
    is_separator: bool = False
    """A blank line between documents, not a sentence."""
    date: int = 0
    file: str = ""
    """The name of the first text, for messages."""
    line: int = 0
    """From 1, and 0 if it is not known. In a table or in markup, the number of the segment."""


def references_of(rows: Iterable[Row]) -> list[tuple[str, ...]]:
    """From rows that hold the source and then each reference, each reference's lines."""
    return list(zip(*(row.texts[1:] for row in rows), strict=True))


@dataclass(frozen=True)
class AlignedFiles:
    """Documents come from the id file, or else from the markup, or else from lines that are blank in every text."""

    texts: Sequence[Text]
    docids: str | Path | None = None
    keeps_spaces: bool = False

    def rows(self) -> Iterator[Row]:
        """One for each line or segment."""
        tidy = compose if self.keeps_spaces else normalize
        previous, after_separator, length = None, True, 0
        file = str(self.texts[0] if self.texts else self.docids)
        for number, segments in enumerate(self._zip(), 1):
            texts = tuple([tidy(segment.text) for segment in segments[: len(self.texts)]])
            document = segments[-1].document if self.docids else self._marked_document(segments, number)
            if document is None and not any(texts):
                after_separator = True
                yield Row(texts, False, is_separator=True)
                continue
            if self.docids and document is None:
                raise UserError(f"{self.docids}, line {number}: the id is blank. Each line of text needs one id.")
            opens = after_separator or document != previous
            length = 1 if opens else length + 1
            if document and length > MAX_DOCUMENT_SENTENCES:
                raise self._too_long(f"the document {document.id}")
            name = document and (normalize(document.id or "") or f"doc{document.number}")
            yield Row(texts, opens, name, date=segments[len(texts) - 1].date, file=file, line=number)
            previous, after_separator = document, False

    def sentences(self) -> Iterator[Row]:
        """Without the separators. Text with none at all has no documents, and so no limit on their length."""
        documents = length = 0
        for row in self.rows():
            if not row.is_separator:
                documents += row.opens_document
                if documents > 1 and length >= MAX_DOCUMENT_SENTENCES + row.opens_document:
                    raise self._too_long("a document between blank lines")
                length = 1 if row.opens_document else length + 1
                yield row

    def _marked_document(self, segments: Sequence[Segment], number: int) -> Document | None:
        first = None
        for text, (_, document, *_) in zip(self.texts, segments, strict=True):
            if document and first is None:
                first = text, document
            elif document and first and text.format is first[0].format and document != first[1]:
                raise UserError(
                    f"Segment {number} lies in the document {first[1].id} of {first[0]} but in {document.id} of {text}. "
                    "Both must have the same documents, of the same lengths, in the same order."
                )
        return first[1] if first else None

    def _zip(self) -> Iterator[Sequence[Segment]]:
        readers = [text.segments() for text in self.texts] + ([read_ids(self.docids)] if self.docids else [])
        if self._have_the_same_records():
            yield from jsonl.record_by_record(readers, self.texts[0].path)
            return
        rows = zip_longest(*readers)
        for aligned, segments in enumerate(rows):
            if None not in segments:
                yield segments
                continue
            # Editors leave blank lines at the end of a file; any other surplus means that the files do not align.
            lengths, has_surplus_text = _count(chain([segments], rows), len(readers))
            if has_surplus_text:
                raise self._unequal([aligned + length for length in lengths])
            yield from ([Segment("")] * len(readers) for _ in range(lengths[0]))

    def _have_the_same_records(self) -> bool:
        if self.docids or len(self.texts) < 2 or any(text.format is not jsonl.FORMAT for text in self.texts):
            return False
        paths = {text.path for text in self.texts}
        return len(paths) == 1 or len({sum(1 for _ in jsonl.records(path)) for path in paths}) == 1

    def _unequal(self, lengths: Sequence[int]) -> UserError:
        other = next(index for index, length in enumerate(lengths) if length != lengths[0])
        name, cure = display_name(self.docids or ""), "Each line of text needs one id"
        if other < len(self.texts):
            name, cure = str(self.texts[other]), "They must have one line per pair"
            cure += ". To pair the sentences of a document and its translation, use `docnmt align`"
        return UserError(f"{self.texts[0]} has {lengths[0]} lines but {name} has {lengths[other]}. {cure}.")

    def _too_long(self, which: str) -> UserError:
        cure = "Split it or, if the text has no real documents, remove its ids and blank lines."
        name = self.docids or self.texts[0]
        return UserError(f"{name}: {which} has more than {MAX_DOCUMENT_SENTENCES:,} sentences. {cure}")


def _count(rows: Iterable[Sequence[Segment | None]], width: int) -> tuple[list[int], bool]:
    lengths, has_text = [0] * width, False
    for segments in rows:
        lengths = [length + (segment is not None) for length, segment in zip(lengths, segments, strict=True)]
        has_text = has_text or any(segment and normalize(segment.text) for segment in segments)
    return lengths, has_text
