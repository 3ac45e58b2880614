"""Recognising a file's format, and the texts that it holds."""

import atexit
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_docnmt.corpus.formats import (
    comma_separated,
    iwslt_tags,
    jsonl,
    markup,
    mteval,
    plain,
    po,
    sgml,
    tmx,
    tsv,
    wmt_xml,
    xliff,
    xlsx,
)
from fairseq_docnmt.corpus.formats.table import Table
from fairseq_docnmt.corpus.segments import Format, Part, Segment
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.language_names import language_code, tag_of_file
from fairseq_docnmt.text.lines import OPENERS, display_name, is_stream, open_binary, plain_name, stream_of

_XML = ".xml"
_BY_ENDING: dict[str, Format] = {
    **dict.fromkeys((".sgm", ".sgml"), sgml),
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"), xliff),
    **dict.fromkeys((".xlsx", ".xlsm"), xlsx.FORMAT),
    **dict.fromkeys((".po", ".pot"), po),
    ".tmx": tmx,
    ".tsv": tsv.FORMAT,
    ".csv": comma_separated.FORMAT,
    ".jsonl": jsonl,
}
_BY_ROOT: dict[str, Format] = {
    "dataset": wmt_xml,
    "tmx": tmx,
    "xliff": xliff,
    **dict.fromkeys(("mteval", *mteval.SETS), mteval),
}
_START = rb"(?i)(\xef\xbb\xbf)?\s*"
_BY_START = {
    _XML: rb"<(\?xml\s|!doctype tmx|(mteval|dataset|tmx|xliff)[\s>])",
    ".sgm": rb"<((src|ref|tst)set[\s>]|doc\s[^>]*>\s*<(p|hl|seg)\b)",
    ".tags": rb"(<doc\s[^>]*>\s*)?<url>",
    ".jsonl": rb'\{\s*"[^\n]*\b(doc_?id|document_id|src_text|hypothesis)"\s*:|\{\s*"(doc_?id|src_text|hypothesis)"',
}


@dataclass(frozen=True)
class Text:
    """One language's segments in one file."""

    path: Path
    format: Format = plain
    part: Part = Part()
    given_as: Path | None = field(default=None, compare=False)
    """The pipe of which `path` is a copy."""

    def __str__(self) -> str:
        return display_name(self.given_as or self.path)

    @property
    def tag(self) -> str | None:
        """Its language with any region: from the markup, or else from the name of a file that holds one language."""
        if language_code(self.part.language):
            return self.part.language
        return None if self.part.role and self.is_from_translators else tag_of_file(self.path)

    @property
    def language(self) -> str | None:
        return language_code(self.tag)

    @property
    def is_from_translators(self) -> bool:
        """Whether its format holds a source and its translation, whoever made that."""
        return isinstance(self.format, Table) or self.format in (tmx, xliff, po)

    def segments(self) -> Iterator[Segment]:
        return self.format.read(self.path, self.part)


def texts_in(path: str | Path, *, needs_pairs: bool = False) -> list[Text]:
    """With `needs_pairs`, plain text whose lines have tabs is read as two columns."""
    readable, file_format = _recognise(Path(path))
    if needs_pairs and file_format is plain and not is_stream(readable) and tsv.has_pairs(readable):
        file_format = tsv.FORMAT
    parts = file_format.parts(readable)
    if not parts:
        raise UserError(
            f"{display_name(path)} holds no segments of text. docs/data.md describes the formats that can be read."
        )
    return [Text(readable, file_format, part, Path(path)) for part in parts]


def _recognise(path: Path) -> tuple[Path, Format]:
    ending = Path(plain_name(path)).suffix.lower()
    is_known = ending in (_XML, *_BY_ENDING)
    if is_stream(path):
        if not (is_known or path.suffix in OPENERS or _ending_by_start(stream_of(path).peek())):
            return path, plain
        path = _saved(path)
    with open_binary(path) as file:
        start = file.read(4096)
    if ending == ".txt" and b"\t" in start and tsv.has_header(path):
        return path, tsv.FORMAT
    ending = ending if is_known else _ending_by_start(start)
    if ending == _XML:
        root = markup.root_name(path)
        if root not in _BY_ROOT:
            raise UserError(
                f"{path} is XML with the root <{root}>. Give WMT's <dataset>, IWSLT's <mteval>, <tmx> or <xliff>."
            )
        return path, _BY_ROOT[root]
    return path, iwslt_tags if ending == ".tags" else _BY_ENDING.get(ending, plain)


def _ending_by_start(start: bytes) -> str:
    return next((ending for ending, pattern in _BY_START.items() if re.match(b"%s(%s)" % (_START, pattern), start)), "")


def _saved(pipe: Path) -> Path:
    """Markup is read more than once."""
    folder = tempfile.mkdtemp(prefix="docnmt-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with open_binary(pipe) as stream, open(Path(folder, plain_name(display_name(pipe))), "wb") as file:
        shutil.copyfileobj(stream, file)
    return Path(file.name)
