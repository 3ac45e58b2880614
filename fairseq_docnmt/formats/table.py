"""Columns of text, however the table was saved. An empty row ends a document."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Document, Format, Part, Segment
from fairseq_docnmt.formats.headings import Heading, document_column, headings_of
from fairseq_docnmt.text.language_names import language_code, pair_in
from fairseq_docnmt.text.lines import plain_name

logger = logging.getLogger(__name__)

FIRST_ROWS = 200
"""They show how a table is laid out."""
_ROWS_ABOVE_A_HEADER = 12


class Cells(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


Sheets = Iterator[tuple[str, Iterator[Cells]]]
"""Each with its name for messages."""


@dataclass(eq=False)
class _Sheet:
    name: str
    rows: Iterator[Cells]
    """Those below any title and header."""
    columns: dict[int, Heading]
    header: Cells | None = None
    titles: list[Cells] = field(default_factory=list)

    def column_of(self, heading: Heading) -> int | None:
        def rank(column: int) -> tuple[bool, ...]:
            own = self.columns[column]
            is_language = bool(own.language) and language_code(own.language) == language_code(heading.language)
            return own == heading, is_language, own.role is not None and own[1:] == heading[1:]

        best = max(self.columns, key=rank)
        return best if any(rank(best)) else None

    def segments(self, column: int) -> Iterator[Segment]:
        of_documents = document_column(self.header.cells) if self.header else None
        first, last = min(self.columns), max(self.header.filled if self.header else self.columns)
        for row in self.rows:
            if any(row.cells[last + 1 :]) or (self.header is None and any(row.cells[:first])):
                raise _too_wide(self.name, row, self.header)
            if self.header and row.cells == self.header.cells:
                yield Segment("")  # The header again, where files were joined.
                continue
            cells = [*row.cells, *[""] * (last + 1 - len(row.cells))]
            name = cells[of_documents] if of_documents is not None else ""
            if of_documents is None or any(cells):
                yield Segment(cells[column], Document(name) if name else None)


def table_format(sheets: Callable[[Path], Sheets], *endings: str) -> Format:
    """Make a format from the reader of its cells."""
    reader = _Reader(sheets)
    return Format(endings=endings, parts=reader.parts, read=reader.read, is_bilingual=True, is_from_translators=True)


@dataclass(frozen=True)
class _Reader:
    sheets: Callable[[Path], Sheets]

    def parts(self, path: Path) -> list[Part]:
        sheets, others = self._sheets(path)
        for sheet in sheets:
            if sheet.titles:
                logger.warning(f"{sheet.name}: left out {len(sheet.titles)} rows above the table, as its title")
        for sheet in others:
            logger.warning(f"{sheet.name} is left out: it does not have the columns of {sheets[0].name}")
        return list(_parts(sheets[0], path)) if sheets else []

    def read(self, path: Path, part: Part) -> Iterator[Segment]:
        sheets, _ = self._sheets(path)
        heading = _parts(sheets[0], path)[part]
        for sheet in sheets:
            yield from [Segment("")] * (sheet is not sheets[0])
            yield from sheet.segments(sheet.column_of(heading) or 0)

    def _sheets(self, path: Path) -> tuple[list[_Sheet], list[_Sheet]]:
        """Those with the columns of the first that has a header, and the rest."""
        found = list(filter(None, (_laid_out(name, rows) for name, rows in self.sheets(path))))
        if not found:
            return [], []
        first = max(found, key=lambda sheet: (sheet.header is not None, len(sheet.columns) == 2))
        if first.header is None:
            if len(first.columns) > 2:
                raise _too_wide(
                    first.name, next(row for row in first.rows if set(row.filled) - set(list(first.columns)[:2])), None
                )
            return [first], [sheet for sheet in found if sheet is not first]
        alike = [sheet for sheet in found if sheet.header and None not in map(sheet.column_of, first.columns.values())]
        return [first, *(s for s in alike if s is not first)], [sheet for sheet in found if sheet not in alike]


def header_among(rows: list[Cells]) -> int | None:
    """The place of the header. Rows above it are narrower than it, or an empty row lies between."""
    for place, row in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        widths = [len(above.filled) for above in rows[:place]]
        is_under_titles = (
            not widths or max(widths) < len(row.filled) or (widths[-1] == 0 and sum(map(bool, widths)) <= 3)
        )
        if len(row.filled) > 1 and is_under_titles and headings_of(row.cells):
            return place
    return None


def _laid_out(name: str, rows: Iterator[Cells]) -> _Sheet | None:
    first = list(islice(rows, FIRST_ROWS))
    while first and not any(row.filled for row in first):
        first = list(islice(rows, FIRST_ROWS))
    if not first:
        return None
    place = header_among(first)
    if place is not None:
        titles, header = [row for row in first[:place] if row.filled], first[place]
        return _Sheet(name, chain(first[place + 1 :], rows), headings_of(header.cells), header, titles)
    start = next((place for place, row in enumerate(first) if len(row.filled) > 1), 0)
    is_titled = 0 < start <= _ROWS_ABOVE_A_HEADER and (not first[start - 1].filled or len(first[start - 1].cells) == 1)
    titles = [row for row in first[:start] if row.filled] if is_titled else []
    first = first[start:] if titles else first
    columns = sorted({column for row in first for column in row.filled})
    if len(columns) == 1 and any(len(row.cells) > 1 for row in first):  # One side has no text yet.
        columns = [0, 1] if columns[0] < 2 else columns
    headings = {column: Heading(str(column), None, None) for column in columns}
    return _Sheet(name, chain(first, rows), headings, None, titles)


def _parts(sheet: _Sheet, path: Path) -> dict[Part, Heading]:
    headings = list(sheet.columns.values())
    if len(headings) == 1:
        return {Part(): headings[0]}
    source = next((h for h in headings if h.role == SOURCE), None) or next((h for h in headings if not h.role), None)
    named = (None, None) if any(heading.language for heading in headings) else pair_in(plain_name(path))
    parts = {}
    for heading in headings:
        role = SOURCE if heading is source else heading.role or REFERENCE
        part = Part(role, heading.language or named[role != SOURCE], heading.text if sheet.header else None)
        if part in parts:
            raise UserError(f"{sheet.name} has two columns called {heading.text}. Rename or remove one.")
        parts[part] = heading
    return dict(sorted(parts.items(), key=lambda entry: entry[0].role != SOURCE))


def _too_wide(name: str, row: Cells, header: Cells | None) -> UserError:
    if header:
        return UserError(
            f"{name}, line {row.line}: more columns than its header has. Put quotes around a cell that holds the "
            "separator, or give the column a heading."
        )
    return UserError(
        f"{name}, line {row.line}: more than two columns. Put a header above them that names the languages of the two "
        "to read, or `source` and `target`; and quotes around a cell that holds the separator."
    )
