"""HTML as tags and text that know their places, and the attributes of a tag."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from fairseq_docnmt.formats.html.elements import VOID
from fairseq_docnmt.formats.html.templates import FILLER

_TAG_NAME = re.compile(r"<[^\s/>]*")
_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")


class Token(NamedTuple):
    kind: str
    """The kind is start, empty, end, text or other."""
    start: int
    end: int
    name: str = ""
    attributes: dict[str, str | None] = {}


class _Tokenizer(HTMLParser):
    def __init__(self, text: str, offset: int) -> None:
        super().__init__()
        self._line_starts = [offset, *(offset + found.end() for found in re.finditer("\n", text))]
        self.found: list[Token] = []

    def _note(self, kind: str, name: str = "", attributes: list[tuple[str, str | None]] | None = None) -> None:
        line, column = self.getpos()
        name = name.partition(FILLER)[0]
        self.found.append(Token(kind, self._line_starts[line - 1] + column, 0, name, dict(attributes or ())))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("empty" if tag in VOID else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._note("end", tag)

    def handle_data(self, data: str) -> None:
        self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def tokens_of(text: str, offset: int = 0) -> Iterator[Token]:
    """Split HTML into tokens. If it ends inside a tag, a comment or a script, the last one is `unfinished`."""
    parser = _Tokenizer(text, offset)
    try:
        parser.feed(text + " ")  # Or the parser waits for the rest of a final entity.
        is_unfinished = bool(parser.rawdata.strip())
    except AssertionError:  # At a malformed <![ section.
        is_unfinished = True
    if is_unfinished:
        parser._note("unfinished")
    ends = [*(token.start for token in parser.found[1:]), offset + len(text)]
    return (token._replace(end=end) for token, end in zip(parser.found, ends, strict=False) if token.start < end)


class Value(NamedTuple):
    """An attribute's name, and the range of its value inside any quotes."""

    name: str
    start: int
    end: int
    quote: str


def values_in(text: str, tag: Token) -> Iterator[Value]:
    name = _TAG_NAME.match(text, tag.start)
    for found in _ATTRIBUTE.finditer(text, name.end() if name else tag.start, tag.end):
        if found.lastindex and found.lastindex > 1:
            start, end = found.span(found.lastindex)
            yield Value(found[1].lower(), start, end, text[end : found.end()])
