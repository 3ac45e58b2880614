"""IWSLT's `train.tags`: lines of text, with lines of metadata around each talk."""

import re
from collections.abc import Iterator
from pathlib import Path

from fairseq_docnmt.formats.format import Document, Format, Part, Segment
from fairseq_docnmt.formats.xml_reading import Budget, unescape

_OPENING = "doc|url|keywords|speaker|talkid|title|description"
_METADATA = re.compile(rf"\s*<(?:({_OPENING})|reviewer|translator|/doc)(?:\s[^<>]*)?/?>([^<]*)")
_TRANSCRIPT = re.compile(r"</?transcript>")


def read(path: Path, part: Part) -> Iterator[Segment]:
    budget, document, in_header = Budget(path), Document(None), False
    for _, line in budget.lines():
        if tag := _METADATA.match(line):
            if tag[1] and not in_header:
                document, in_header, budget.in_unit = Document(None, document.number + 1), True, 0
            if tag[1] == "talkid":
                document = document._replace(id=tag[2].strip() or None)
        elif not _TRANSCRIPT.fullmatch(line.strip()) and (line.strip() or not in_header):
            in_header = False
            yield Segment(unescape(_TRANSCRIPT.sub("", line)), document if line.strip() else None)


FORMAT = Format(start=rb"(<doc\s[^>]*>\s*)?<url>", read=read)
