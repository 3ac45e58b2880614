"""Refusing the binary formats that people try to translate, by name."""

import re
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import display_name, ending_of, is_stream, open_binary, stream_of

_BINARY_ENDINGS = re.compile(r"\.(docm?|dot[mx]|pdf|od[tp]|pptx?|rtf|epub|pages|mo|idml|zip)")
_BINARY_STARTS = {b"%PDF-": "PDF", b"{\\rtf": "RTF", b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}
_OFFICE_PARTS = {b"word/": "DOCX", b"ppt/": "PPTX", b"opendocument.text": "ODT", b"epub+zip": "EPUB"}


def refuse_binary(path: str | Path) -> None:
    """Know the format by its ending or its first bytes, since a PDF or an RTF file can be valid text."""
    if ending_of(path) == ".docx":
        return  # Its own reader says what is wrong with it.
    if _BINARY_ENDINGS.fullmatch(ending_of(path)):
        kind: str | None = ending_of(path)[1:].upper()
    elif is_stream(path):
        kind = kind_by_start(stream_of(path).peek())
    else:
        with open_binary(path) as file:
            kind = kind_by_start(file.read(4096))
    if kind == "DOCX":
        raise UserError(f"{display_name(path)} is a DOCX file. Give it with -i, under a name that ends in .docx.")
    if kind:
        cure = "Save it as DOCX, text, Markdown or HTML, or export it as XLIFF."
        raise UserError(f"{display_name(path)} is a {kind} file, which cannot be translated. {cure}")


def kind_by_start(start: bytes) -> str | None:
    """Return the name of the binary format that begins with these bytes."""
    if start.startswith(b"PK\x03\x04"):
        return next((name for part, name in _OFFICE_PARTS.items() if part in start), None)
    return next((name for mark, name in _BINARY_STARTS.items() if start.startswith(mark)), None)
