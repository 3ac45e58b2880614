"""CSV, as Excel and LibreOffice save it in any region: with commas, semicolons or tabs."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.table import FIRST_ROWS, Cells, Sheets, header_among, table_format
from fairseq_docnmt.text.lines import read_raw_lines

_SEPARATORS = ",;\t|"
_STATED = re.compile(r'"?sep=(.)"?')


def sheets(path: Path) -> Sheets:
    stated = _STATED.fullmatch(next(read_raw_lines(path), ""))
    yield str(path), islice(quoted_rows(path, stated[1] if stated else _separator(path)), bool(stated), None)


def quoted_rows(path: Path, separator: str, *, strict: bool = True) -> Iterator[Cells]:
    lines = (line.replace("\r", " ") + "\n" for line in read_raw_lines(path))
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield Cells(start, [cell.strip() for cell in cells])
            start = reader.line_num + 1
    except csv.Error as error:
        cure = "A cell that starts with a quote must end with one, and have those inside it doubled."
        raise UserError(f"{path}, line {start}: {error}. {cure}") from None


def _separator(path: Path) -> str:
    """Return the separator that shows a header, or else gives most rows two cells."""
    samples = {mark: list(islice(quoted_rows(path, mark, strict=False), FIRST_ROWS)) for mark in _SEPARATORS}
    for mark, rows in samples.items():
        if header_among(rows) is not None:
            return mark
    pairs = {mark: sum(len(row.filled) == 2 for row in rows) for mark, rows in samples.items()}
    split = {mark: sum(len(row.filled) > 1 for row in rows) for mark, rows in samples.items()}
    best, second, *_ = sorted(_SEPARATORS, key=lambda mark: (-split[mark], -pairs[mark]))
    if split[best] and (split[best], pairs[best]) == (split[second], pairs[second]):
        raise UserError(f"{path} may be separated by {best!r} or by {second!r}. Add a header, or save it as XLSX.")
    if 2 * split[best] >= sum(bool(row.filled) for row in samples[best]):
        return best
    if split[","]:  # In a single column, a spreadsheet would have put quotes around a comma.
        line = next(row.line for row in samples[","] if len(row.filled) > 1)
        cure = "If it is one sentence a line, end its name in .txt."
        raise UserError(f"{path}, line {line}: more columns than most lines have. {cure}")
    return ","


FORMAT = table_format(sheets, ".csv")
