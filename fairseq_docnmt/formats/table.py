"""Columns of text, however the table was saved. An empty row ends a document."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Document, Format, Part, Segment
from fairseq_docnmt.formats.headings import Heading, document_column, headings_of
from fairseq_docnmt.text.language_names import language_code, pair_in
from fairseq_docnmt.text.lines import plain_name

logger = logging.getLogger(__name__)

FIRST_ROWS = 200
"""So many rows show how a table is laid out."""
_ROWS_ABOVE_A_HEADER = 12


class Cells(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


Sheets = Iterator[tuple[str, Iterator[Cells]]]
"""A table's sheets, each with its name for messages."""


@dataclass(eq=False)
class _Sheet:
    name: str
    rows: Iterator[Cells]
    """The rows below any title and header."""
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
    parts, read = partial(_parts_of_file, sheets), partial(_read, sheets)
    return Format(endings=endings, parts=parts, read=read, is_bilingual=True, is_from_translators=True)


def _parts_of_file(sheets: Callable[[Path], Sheets], path: Path) -> list[Part]:
    used, others = _sorted_out(sheets(path))
    for sheet in used:
        if sheet.titles:
            logger.warning(f"{sheet.name}: left out {len(sheet.titles)} rows above the table, as its title")
    for sheet in others:
        logger.warning(f"{sheet.name} is left out: it does not have the columns of {used[0].name}")
    return list(_parts(used[0], path)) if used else []


def _read(sheets: Callable[[Path], Sheets], path: Path, part: Part) -> Iterator[Segment]:
    used, _ = _sorted_out(sheets(path))
    heading = _parts(used[0], path)[part]
    for sheet in used:
        if sheet is not used[0]:
            yield Segment("")
        yield from sheet.segments(sheet.column_of(heading) or 0)


def _sorted_out(sheets: Sheets) -> tuple[list[_Sheet], list[_Sheet]]:
    """Return the sheets with the columns of the first that has a header, and the rest."""
    found = list(filter(None, starmap(_laid_out, sheets)))
    if not found:
        return [], []
    first = max(found, key=lambda sheet: (sheet.header is not None, len(sheet.columns) == 2))
    used = [first]
    if first.header:
        alike = (sheet for sheet in found if sheet.header and None not in map(sheet.column_of, first.columns.values()))
        used += [sheet for sheet in alike if sheet is not first]
    elif len(first.columns) > 2:
        two = set(list(first.columns)[:2])
        raise _too_wide(first.name, next(row for row in first.rows if set(row.filled) - two), None)
    return used, [sheet for sheet in found if sheet not in used]


def header_among(rows: list[Cells]) -> int | None:
    """Return the place of the header, if any. Rows above it are narrower than it, or an empty row lies between."""
    for place, row in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        widths = [len(above.filled) for above in rows[:place]]
        is_set_apart = widths[-1:] == [0] and sum(map(bool, widths)) <= 3
        if (
            len(row.filled) > 1
            and (max(widths, default=0) < len(row.filled) or is_set_apart)
            and headings_of(row.cells)
        ):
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
    quotes = "quotes around a cell that holds the separator"
    if header:
        problem, cure = "more columns than its header has", f"Put {quotes}, or give the column a heading."
    else:
        names = "the languages of the two to read, or `source` and `target`"
        problem, cure = "more than two columns", f"Put a header above them that names {names}; and {quotes}."
    return UserError(f"{name}, line {row.line}: {problem}. {cure}")
