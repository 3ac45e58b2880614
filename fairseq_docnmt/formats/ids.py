"""Document ids, one a line: bare as in NTREX, after a domain and a tab as in WMT24, or in JSON records."""

import re
from collections.abc import Iterator
from pathlib import Path

from fairseq_docnmt.formats.format import Document, Segment
from fairseq_docnmt.formats.jsonl import document_id, parse_record
from fairseq_docnmt.text.lines import normalize, plain_name, read_raw_lines

_FILE_NAME = re.compile(r"(.*\.(docids|docs|ids|meta\.jsonl)(\.txt)?|DOCUMENT_IDS\.tsv)")


def is_id_file(path: str | Path) -> bool:
    return bool(_FILE_NAME.fullmatch(plain_name(path)))


def read_ids(path: str | Path) -> Iterator[Segment]:
    for number, line in enumerate(read_raw_lines(path), 1):
        is_record = line.lstrip().startswith('{"') or (line.strip() and plain_name(path).endswith(".jsonl"))
        name = document_id(parse_record(line, path, number)) if is_record else line.strip().rpartition("\t")[2]
        name = normalize(name or "")
        yield Segment(name, Document(name) if name else None)
