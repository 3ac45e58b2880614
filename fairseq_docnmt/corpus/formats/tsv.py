"""Tab-separated pairs, as in News Commentary. A blank line ends a document."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fairseq_docnmt.corpus.language_names import is_known_language, pair_in
from fairseq_docnmt.corpus.lines import plain_name, read_raw_lines
from fairseq_docnmt.corpus.segments import REFERENCE, SOURCE, Part, Segment
from fairseq_docnmt.errors import UserError

_ROLE_HEADERS = [("source", "target"), ("src", "tgt"), ("src", "trg"), ("source", "translation")]
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_FIELDS_THAT_SHOW_QUOTING = 40


def parts(path: Path) -> list[Part]:
    header = _header(next((pair for pair in _pairs(path) if any(pair)), ("", "")))
    source, target = header if header and header not in _ROLE_HEADERS else pair_in(plain_name(path))
    return [Part(SOURCE, source), Part(REFERENCE, target)]


def read(path: Path, part: Part) -> Iterator[Segment]:
    has_started = False
    for pair in _pairs(path):
        if has_started or not _header(pair):
            yield Segment(pair[part.role != SOURCE])
        has_started = has_started or any(pair)


def _pairs(path: Path) -> Iterator[tuple[str, str]]:
    """Quotes are text, unless a spreadsheet added them: around every field, or around one with doubled quotes."""
    first_fields = list(islice((field for pair in _fields(path) for field in pair if field), _FIELDS_THAT_SHOW_QUOTING))
    quotes_all = len(first_fields) > 2 and all(map(_QUOTED.fullmatch, first_fields))

    def unquoted(field: str) -> str:
        quoted = _QUOTED.fullmatch(field)
        return quoted[1].replace('""', '"') if quoted and (quotes_all or '""' in quoted[1]) else field

    return ((unquoted(first), unquoted(second)) for first, second in _fields(path))


def _fields(path: Path) -> Iterator[tuple[str, str]]:
    has_tab = False
    for number, line in enumerate(read_raw_lines(path), 1):
        first, second, *rest = (field.strip(" ") for field in f"{line}\t".split("\t"))
        has_tab = has_tab or "\t" in line
        if any(rest) or (first and not has_tab):
            raise UserError(
                f"{path}, line {number}: {'more than two columns' if any(rest) else 'no tab'}. Each line must be a "
                "source, a tab and a target; `cut -f` picks columns."
            )
        yield first, second


def _header(pair: tuple[str, str]) -> tuple[str, str] | None:
    names = (pair[0].lower(), pair[1].lower())
    return names if names in _ROLE_HEADERS or (names[0] != names[1] and all(map(is_known_language, names))) else None
