"""The SGML of WMT and NIST test sets. It is not XML: `&` and `<` may be text, and values may go unquoted."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import SYSTEM_NAME, Document, Format, Part, Segment
from fairseq_docnmt.formats.mteval import SETS, part_of, translated_set
from fairseq_docnmt.formats.xml_reading import Budget, unescape

_TAG = re.compile(rf"<(/?(?:{'|'.join(SETS)}|doc|seg))(\s[^<>]*)?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<![\w:-])([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")


class _Token(NamedTuple):
    kind: str
    """A tag's name, with its slash; `seg` for a whole segment; empty for whatever lies between."""
    raw: str
    attributes: dict[str, str] = {}
    text: str = ""


def parts(path: Path) -> list[Part]:
    return list(dict.fromkeys(part for token, part, _ in _walk(path) if token.kind == "seg"))


def read(path: Path, part: Part) -> Iterator[Segment]:
    for token, owner, document in _walk(path):
        if token.kind == "seg" and owner == part:
            yield Segment(unescape(token.text), document)


def write(path: Path, part: Part, translations: Iterator[str], language: str, output: IO[str]) -> None:
    for token, owner, document in _walk(path):
        if document and owner != part:
            continue
        if token.kind in SETS:
            output.write(_tag("tstset", translated_set(token.attributes, part, language)))
        elif token.kind == "doc":
            output.write(_tag("doc", {**token.attributes, "sysid": SYSTEM_NAME}))
        elif token.kind == "seg":
            output.write(f"{token.raw}{html.escape(next(translations), quote=False)}</seg>")
        else:
            output.write("</tstset>" if token.kind[1:] in SETS else token.raw)


def _tag(name: str, attributes: dict[str, str]) -> str:
    return "<{}{}>".format(name, "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items()))


def _walk(path: Path) -> Iterator[tuple[_Token, Part, Document | None]]:
    """Yield each token, with the part and the document that it lies in."""
    test_set, part, document = _Token("", ""), Part(), None
    counts: dict[Part, int] = {}
    for token in _tokens(path):
        if token.kind in SETS:
            test_set = token
        elif token.kind == "doc":
            part = part_of(test_set.kind, test_set.attributes, token.attributes)
            counts[part] = counts.get(part, 0) + 1
            document = Document(token.attributes.get("docid"), counts[part])
        yield token, part, document
        if token.kind == "/doc" or token.kind[1:] in SETS:
            document = None
    if document:
        raise UserError(f"{path} ends inside the document {document.id}. It may be truncated; get the whole file.")


def _tokens(path: Path) -> Iterator[_Token]:
    budget, opening, opened_at = Budget(path), None, 0
    texts: list[str] = []
    for number, line in budget.lines():
        pieces = _split(line + "\n")
        for piece in pieces:
            if opening is None and piece.kind == "seg" and piece.raw.endswith("/>"):
                yield piece._replace(raw=piece.raw[:-2] + ">")
            elif opening is None and piece.kind == "seg":
                opening, opened_at, texts = piece, number, []
            elif opening is None:
                budget.in_unit *= piece.kind != "doc"
                yield piece
            elif piece.kind == "/seg":
                yield opening._replace(text="".join(texts))
                opening = None
            elif piece.kind in ("seg", "/doc"):
                raise _unclosed(path, opened_at)
            else:
                texts.append(piece.raw)
    if opening:
        raise _unclosed(path, opened_at)


def _split(line: str) -> Iterator[_Token]:
    position = 0
    for tag in _TAG.finditer(line):
        attributes = {key.lower(): unescape("".join(value)) for key, *value in _ATTRIBUTE.findall(tag[2] or "")}
        yield from (_Token("", line[position : tag.start()]), _Token(tag[1].lower(), tag[0], attributes))
        position = tag.end()
    yield _Token("", line[position:])


def _unclosed(path: Path, number: int) -> UserError:
    return UserError(f"{path}, line {number}: this <seg> is never closed. Add its </seg>, or get the whole file.")


_START = rb"<((src|ref|tst)set[\s>]|doc\s[^>]*>\s*<(p|hl|seg)\b)"
FORMAT = Format(endings=(".sgm", ".sgml"), start=_START, parts=parts, read=read, write=write)
