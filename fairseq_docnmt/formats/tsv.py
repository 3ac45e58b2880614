"""Tab-separated text: as in News Commentary, where quotes are text, or as a spreadsheet saves it."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.comma_separated import quoted_rows
from fairseq_docnmt.formats.table import FIRST_ROWS, Cells, Sheets, header_among, table_format
from fairseq_docnmt.text.lines import read_raw_lines

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_FIELD = re.compile(r'(?:^|(?<=[\t\n]))("(?:[^"]|"")*"(?=[\t\n])|[^\t\n]*)')


def sheets(path: Path) -> Sheets:
    lines = list(islice(read_raw_lines(path), FIRST_ROWS))
    if any(map(str.strip, lines)) and not any("\t" in line for line in lines):
        cure = "Each line must be a source, a tab and a target; for commas, end its name in .csv."
        raise UserError(f"{path}, line 1: no tab. {cure}")
    yield str(path), quoted_rows(path, "\t") if _is_from_a_spreadsheet(lines) else _typed_rows(path)


def has_header(path: Path) -> bool:
    """Whether a header names the file's columns. Spreadsheets end the names of such files in .txt."""
    return header_among(list(islice(_typed_rows(path), FIRST_ROWS))) is not None


def has_pairs(path: Path) -> bool:
    lines = [line for line in islice(read_raw_lines(path), FIRST_ROWS) if line.strip()]
    return 2 * sum("\t" in line.strip() for line in lines) > len(lines)


def _is_from_a_spreadsheet(lines: list[str]) -> bool:
    """A spreadsheet quotes every field, or each that holds a quote, a line break or, in Excel, a comma."""
    fields = [field for field in _FIELD.findall("".join(f"{line}\n" for line in lines)) if field]
    quoted = [found[1] for found in map(_QUOTED.fullmatch, fields) if found]
    bare = [field for field in fields if not _QUOTED.fullmatch(field)]
    if not quoted or any('"' in field for field in bare) or any("\t" in text and "\n" in text for text in quoted):
        return False
    if all(re.fullmatch(r"[\d.,/:-]+", field) for field in bare):
        return len(quoted) > 2
    quotes_commas = not any("," in field for field in bare)
    return all('""' in text or "\n" in text or (quotes_commas and "," in text) for text in quoted)


def _typed_rows(path: Path) -> Iterator[Cells]:
    """Yield rows whose quotes are text, except those around a field in which quotes are doubled."""

    def unquoted(field: str) -> str:
        quoted = _QUOTED.fullmatch(field) if '""' in field else None
        return quoted[1].replace('""', '"') if quoted and '""' in quoted[1] else field

    for number, line in enumerate(read_raw_lines(path), 1):
        yield Cells(number, [unquoted(field.strip()) for field in line.split("\t")])


FORMAT = table_format(sheets, ".tsv")
