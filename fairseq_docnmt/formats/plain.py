"""One sentence a line."""

import re
from collections.abc import Iterator
from pathlib import Path

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format, Part, Segment
from fairseq_docnmt.text.lines import normalize, read_raw_lines
from fairseq_docnmt.text.passage import Expand, Passage, PassageBuilder


def read(path: Path, part: Part) -> Iterator[Segment]:
    return map(Segment, read_raw_lines(path))


def _parse(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file, last_line = EditedText(content, name, languages), 0
    for found in re.finditer(r"\S(?:.*\S)?", file.text):
        line = file.line_at(found.start())
        passage = PassageBuilder(line).add_text(normalize(found[0])).build(opens_document=line > last_line + 1)
        file.add(passage, *found.span(), _write)
        last_line = line
    return file


def _write(passage: Passage, expand: Expand) -> str:
    return passage.write(passage.translation, str, expand)


FORMAT = Format(read=read)
TEXT_FILE = Format(endings=(".txt",), parse=_parse)
"""The same lines as a whole file, which is how a folder's are translated."""
