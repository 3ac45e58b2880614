"""Recognising a file's format, and choosing among the texts that it holds."""

import atexit
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from fairseq_docnmt.corpus.formats import iwslt_tags, jsonl, markup, mteval, plain, sgml, tmx, tsv, wmt_xml
from fairseq_docnmt.corpus.language_names import language_code, language_of_file
from fairseq_docnmt.corpus.lines import STANDARD_STREAM, display_name, open_binary, plain_name
from fairseq_docnmt.corpus.segments import HYPOTHESIS, REFERENCE, SOURCE, Format, Part, Segment
from fairseq_docnmt.errors import UserError

ALL = "all"
_XML = ".xml"
_BY_ENDING: dict[str, Format] = {".sgm": sgml, ".sgml": sgml, ".tmx": tmx, ".tsv": tsv, ".jsonl": jsonl}
_BY_ROOT: dict[str, Format] = {"mteval": mteval, "dataset": wmt_xml, "tmx": tmx, **dict.fromkeys(mteval.SETS, mteval)}
_START = rb"(?i)(\xef\xbb\xbf)?\s*"
_BY_START = {
    _XML: rb"<(\?xml\s|!doctype tmx|(mteval|dataset|tmx)[\s>])",
    ".sgm": rb"<((src|ref|tst)set[\s>]|doc\s[^>]*>\s*<(p|hl|seg)\b)",
    ".tags": rb"(<doc\s[^>]*>\s*)?<url>",
    ".jsonl": rb'\{\s*"[^\n]*\b(doc_?id|document_id|src_text|hypothesis)"\s*:|\{\s*"(doc_?id|src_text|hypothesis)"',
}
_PREFERRED_ROLES = {
    SOURCE: (SOURCE, None, REFERENCE, HYPOTHESIS),
    REFERENCE: (REFERENCE, None, HYPOTHESIS, SOURCE),
    HYPOTHESIS: (HYPOTHESIS, None, REFERENCE, SOURCE),
}


@dataclass(frozen=True)
class Text:
    """One language's segments in one file."""

    path: Path
    format: Format = plain
    part: Part = Part()

    def __str__(self) -> str:
        return display_name(self.path)

    @property
    def language(self) -> str | None:
        """From the markup, or else from the file's name."""
        return language_code(self.part.language) or language_of_file(self.path)

    def segments(self) -> Iterator[Segment]:
        return self.format.read(self.path, self.part)


def texts_in(path: str | Path) -> list[Text]:
    path, file_format = _recognise(Path(path))
    parts = file_format.parts(path)
    if not parts:
        raise UserError(f"{path} holds no segments of text. docs/data.md describes the formats that can be read.")
    return [Text(path, file_format, part) for part in parts]


def choose(path: str | Path, role: str, language: str | None = None, names: Sequence[str] = ()) -> list[Text]:
    return choose_among(texts_in(path), role, language, names)


def choose_among(texts: list[Text], role: str, language: str | None = None, names: Sequence[str] = ()) -> list[Text]:
    """A file's first text in this language and, as far as it has one, this role; or those of these `names`."""
    path = texts[0].path
    if language:
        exact = [text for text in texts if (text.part.language or "").lower() == language.lower().replace("_", "-")]
        same = [text for text in texts if language_code(text.part.language) == language_code(language)]
        unnamed = [text for text in texts if language_code(text.part.language) is None]
        if not (same or unnamed):
            found = ", ".join(dict.fromkeys(str(text.language) for text in texts))
            raise UserError(f"{path} is marked as {found}, not {language}. Check the languages and their direction.")
        texts = exact or same or unnamed
    best_role = min((text.part.role for text in texts), key=_PREFERRED_ROLES[role].index)
    texts = [text for text in texts if text.part.role == best_role]
    if len({text.language for text in texts}) > 1:
        found = ", ".join(dict.fromkeys(str(text.language) for text in texts))
        raise UserError(f"{path} has text in {found}. Name the language that you want with -s or -t.")
    if ALL in names:
        return texts
    if not names or not any(text.part.name for text in texts):
        return texts[:1]
    by_name = {text.part.name: text for text in texts}
    if missing := [name for name in names if name not in by_name]:
        raise UserError(f"{path} has no {role} called {missing[0]}; it has {', '.join(map(str, by_name))}.")
    return [by_name[name] for name in names]


def _recognise(path: Path) -> tuple[Path, Format]:
    ending = Path(plain_name(path)).suffix.lower()
    if str(path) == STANDARD_STREAM:
        ending = _ending_by_start(sys.stdin.buffer.peek())  # type: ignore[union-attr]
        path = _saved(sys.stdin.buffer) if ending else path
    elif path.exists() and not path.is_file() and not path.is_dir():
        return path, plain  # A pipe can be read only once.
    else:
        with open_binary(path) as file:
            start = file.read(4096)
        ending = ending if ending in (_XML, *_BY_ENDING) else _ending_by_start(start)
    if ending == _XML:
        root = markup.root_name(path)
        if root not in _BY_ROOT:
            raise UserError(f"{path} is XML with the root <{root}>. Give WMT's <dataset>, IWSLT's <mteval> or <tmx>.")
        return path, _BY_ROOT[root]
    return path, iwslt_tags if ending == ".tags" else _BY_ENDING.get(ending, plain)


def _ending_by_start(start: bytes) -> str:
    return next((ending for ending, pattern in _BY_START.items() if re.match(b"%s(%s)" % (_START, pattern), start)), "")


def _saved(stream: BinaryIO) -> Path:
    """Markup is read more than once."""
    folder = tempfile.mkdtemp(prefix="docnmt-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with open(Path(folder, "standard input"), "wb") as file:
        shutil.copyfileobj(stream, file)
    return Path(file.name)
