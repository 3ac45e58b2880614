"""One sentence a line."""

from collections.abc import Iterator
from pathlib import Path

from fairseq_docnmt.formats.format import Format, Part, Segment
from fairseq_docnmt.text.lines import read_raw_lines


def read(path: Path, part: Part) -> Iterator[Segment]:
    return map(Segment, read_raw_lines(path))


FORMAT = Format(read=read)
