"""Which files are translated whole, and reading them."""

import re
from collections.abc import Callable
from pathlib import Path

from fairseq_docnmt.documents.document import Document
from fairseq_docnmt.documents.formats import html, markdown, po, subtitles, xliff
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import display_name, is_stream, not_utf8, open_binary, plain_name, stream_of

MAX_BYTES = 20_000_000
BYTE_ORDER_MARK = "\ufeff"
_READERS: dict[str, Callable[[Document], None]] = {
    **dict.fromkeys((".md", ".markdown"), markdown.read),
    **dict.fromkeys((".html", ".htm", ".xhtml"), html.read),
    **dict.fromkeys((".po", ".pot"), po.read),
    **dict.fromkeys((".xlf", ".xliff"), xliff.read),
    ".srt": subtitles.read_subrip,
    ".vtt": subtitles.read_webvtt,
}
_BINARY_ENDINGS = re.compile(r"\.(docx?|pdf|od[tp]|pptx?|rtf|epub|pages|mo|idml|zip)")
_BINARY_STARTS = {b"%PDF-": "PDF", b"{\\rtf": "RTF", b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}
_OFFICE_PARTS = {b"word/": "DOCX", b"ppt/": "PPTX", b"opendocument.text": "ODT", b"epub+zip": "EPUB"}


def _ending(path: str | Path) -> str:
    return Path(plain_name(path)).suffix.lower()


def is_whole_file(path: str | Path) -> bool:
    return _ending(path) in _READERS


def refuse_binary(path: str | Path) -> None:
    """By its ending or its first bytes. A PDF or an RTF file can be valid text."""
    if _BINARY_ENDINGS.fullmatch(_ending(path)):
        kind: str | None = _ending(path)[1:].upper()
    else:
        if is_stream(path):
            start = stream_of(path).peek()
        else:
            with open_binary(path) as file:
                start = file.read(4096)
        kind = next((name for mark, name in _BINARY_STARTS.items() if start.startswith(mark)), None)
        if start.startswith(b"PK\x03\x04"):
            kind = next((name for part, name in _OFFICE_PARTS.items() if part in start), None)
    if kind:
        raise UserError(
            f"{display_name(path)} is a {kind} file, which cannot be translated. Save it as text, Markdown or HTML, or "
            "export it as XLIFF."
        )


def read_document(path: str | Path, languages: tuple[str, str]) -> tuple[Document, str]:
    """The parsed file, and its byte-order mark if it has one."""
    with open_binary(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} has more than {MAX_BYTES:,} bytes. Split it, or read it as lines with --plain.")
    try:
        text, bad_place = content.decode("utf-8"), content.find(b"\0")
    except UnicodeDecodeError as error:
        text, bad_place = "", error.start
    if bad_place >= 0:
        raise not_utf8(path, content.count(b"\n", 0, bad_place) + 1, content[:4])
    if "\n" not in text and text.rstrip().count("\r") > 1:
        raise UserError(f"{path} ends its lines with CR alone. Convert it with `tr '\\r' '\\n'`.")
    document = Document(text.removeprefix(BYTE_ORDER_MARK), str(path), languages)
    _READERS[_ending(path)](document)
    document.passages.sort(key=lambda passage: passage.line)
    return document, BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
