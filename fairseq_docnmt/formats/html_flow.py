"""HTML's tags and text, gathered into passages. Markdown shares this, since it may hold HTML anywhere."""

import html
import re
from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from fairseq_docnmt.formats.edited_text import EditedText, Writer
from fairseq_docnmt.text.language_names import language_code, same_language
from fairseq_docnmt.text.passage import Expand, Passage, PassageBuilder, Role


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INLINE = _names(
    "a abbr acronym b bdi bdo big cite data del dfn em font i ins label mark nobr q s small span strike strong sub sup "
    "time u"
)
_CODE = _names("code kbd samp tt var math")
_POINTS = _names("img input wbr svg")
_KEPT = _CODE | _names("script style pre textarea svg xmp listing rt rp")
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_CELLS = _names("td th")
_ENDS_BY_ITSELF = {"li": {"li"}, "dt": {"dt", "dd"}, "dd": {"dt", "dd"}, "option": {"option"}, "body": {"head"}}
_ENDS_BY_ITSELF |= {"td": set(_CELLS), "th": set(_CELLS), "tr": {"tr", *_CELLS}}
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'<>/=]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)""")
_ENTITY = re.compile(r"(&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});?)")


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
        self.found.append(Token(kind, self._line_starts[line - 1] + column, 0, name, dict(attributes or ())))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("empty" if tag in _VOID else "start", tag, attrs)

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


class _Element(NamedTuple):
    name: str
    start: int
    is_kept: bool
    holds_markdown: bool


class Flow:
    """A flow takes a file's text and tags in order. The caller or a block's tag ends each passage."""

    def __init__(self, file: EditedText, escape: Callable[[str], str]) -> None:
        """`escape` is for the values of attributes, and for text unless `writer` is replaced."""
        self.file, self.escape = file, escape
        self.writer: Writer = self.write_html
        self.elements = [_Element("", 0, False, False)]
        self._passage: PassageBuilder | None = None
        self._start = self._end = 0
        self._code_depth: int | None = None
        """While inside an inline element that is kept whole, its place in `elements`."""

    def write_html(self, passage: Passage, expand: Expand) -> str:
        return passage.write(passage.translation, self.escape, expand)

    def _open_passage(self, start: int, end: int) -> PassageBuilder | None:
        if self.elements[-1].is_kept or self._code_depth is not None:
            return None
        if self._passage is None:
            self._passage, self._start = PassageBuilder(self.file.line_at(start)), start
        self._end = end
        return self._passage

    def text(self, text: str, start: int, end: int, written: str | None = None) -> None:
        if passage := self._open_passage(start, end):
            passage.add_text(text, self.file.text[start:end] if written is None else written)

    def html_text(self, text: str, start: int) -> None:
        for piece in filter(None, _ENTITY.split(text)):
            indent = len(piece) - len(piece.lstrip()) if self._passage is None else 0
            if piece[indent:] and (passage := self._open_passage(start + indent, start + len(piece))):
                passage.add_text(html.unescape(piece[indent:]), piece[indent:])
            start += len(piece)

    def mark(self, role: Role, start: int, end: int, name: str = "", markup: str | None = None) -> None:
        if passage := self._open_passage(start, end):
            passage.add(role, slice(start, end) if markup is None else markup, name=name)

    def end_passage(self) -> None:
        if self._passage:
            self.file.add(self._passage.build(), self._start, self._end, self.writer)
        self._passage = self._code_depth = None

    def tag(self, token: Token) -> None:
        if token.kind == "end":
            self._close(token)
        elif token.kind in ("start", "empty"):
            self._open(token)
        else:
            self.mark(Role.POINT if self._passage else Role.BREAK, token.start, token.end)

    def _open(self, token: Token) -> None:
        name, is_inline = token.name, token.name in _INLINE | _CODE | _POINTS
        if not (is_inline or name == "br" or self._is_inside_svg_or_math()):
            self.end_passage()
            ended = _ENDS_BY_ITSELF.get(name, set()) | {"p"}
            while self.elements[-1].name in ended:
                self.elements.pop()
        parent = self.elements[-1]
        is_kept = self._is_kept(token, parent)
        if not is_kept or (name in _KEPT and not parent.is_kept and token.attributes.get("translate") != "no"):
            self._translate_attributes(token)
        if token.kind == "empty":
            if name == "br" or is_inline:
                self.mark(Role.SPACE if name == "br" else Role.POINT, token.start, token.end)
            return
        if is_inline and is_kept and not parent.is_kept:
            self._open_passage(token.start, token.start)
            self._code_depth = len(self.elements) if self._code_depth is None else self._code_depth
        elif is_inline:
            self.mark(Role.OPEN, token.start, token.end, name)
        markdown = token.attributes.get("markdown", "0" if not parent.holds_markdown else "1") != "0"
        self.elements.append(_Element(name, token.start, is_kept, markdown))
        self.file.limit_nesting(len(self.elements) - 1, token.start)

    def _is_inside_svg_or_math(self) -> bool:
        return self._code_depth is not None and self.elements[self._code_depth].name in ("svg", "math")

    def _is_kept(self, token: Token, parent: _Element) -> bool:
        attributes = token.attributes
        asked = (attributes.get("translate") or "").lower()
        language = language_code(attributes.get("lang"))
        is_foreign = token.name != "html" and language and not same_language(language, self.file.languages[0])
        is_excluded = asked == "no" or "notranslate" in (attributes.get("class") or "").split()
        if token.name in _KEPT or is_excluded or is_foreign:
            return True
        return parent.is_kept and (asked != "yes" or self._code_depth is not None)

    def _close(self, token: Token) -> None:
        depth = next((d for d in range(len(self.elements) - 1, 0, -1) if self.elements[d].name == token.name), None)
        if self._code_depth is not None and depth is not None and depth > self._code_depth:
            del self.elements[depth:]
        elif self._code_depth is not None and depth == self._code_depth:
            start, self._code_depth = self.elements[depth].start, None
            del self.elements[depth:]
            inside = html.unescape(re.sub("<[^>]*>", "", self.file.text[start : token.end]))
            self.mark(Role.POINT if token.name == "svg" else Role.WORD, start, token.end, inside[:80])
        else:
            if token.name in _INLINE and self._code_depth is None:
                self.mark(Role.CLOSE, token.start, token.end, token.name)
            else:
                self.end_passage()
            del self.elements[depth or len(self.elements) :]

    def _translate_attributes(self, token: Token) -> None:
        for found in _ATTRIBUTE.finditer(self.file.text, token.start, token.end):
            name, (start, end) = found[1].lower(), found.span(2)
            quote = found[2][0] if found[2][:1] in ("'", '"') else ""
            value = found[2][1:-1] if quote else found[2]
            if name in ("lang", "xml:lang") and value:
                self.file.edit(start, end, f"{quote}{self.file.target_tag}{quote}")
            elif name in ("alt", "title"):
                self._add_value(value, start, end, quote or '"')

    def _add_value(self, value: str, start: int, end: int, quote: str) -> None:
        builder = PassageBuilder(self.file.line_at(start))
        for piece in _ENTITY.split(value):
            builder.add_text(html.unescape(piece), piece)

        def escape(text: str) -> str:
            # A bar would end a cell of a Markdown table.
            return self.escape(text).replace(quote, html.escape(quote)).replace("|", "&#124;")

        def write(passage: Passage, expand: Expand) -> str:
            return quote + passage.write(passage.translation, escape, expand) + quote

        self.file.add(builder.build(), start, end, write)
