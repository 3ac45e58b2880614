"""A paragraph as a passage, and its translation as new runs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairseq_docnmt.formats.word.languages import Proofing
from fairseq_docnmt.formats.word.nodes import Group, Kept, Node, Text
from fairseq_docnmt.formats.word.part import Part, Raw
from fairseq_docnmt.formats.word.runs import TidyRuns, usual_style
from fairseq_docnmt.formats.word.styles import Style
from fairseq_docnmt.formats.xml_reading import NOT_IN_XML
from fairseq_docnmt.text.passage import PROSE, Markup, Passage, PassageBuilder, Role

_TOKEN = re.compile("\x0e(\\d+) ([^\x0f]*)\x0f")
"""A mark's markup: its token's number and its label, between two characters that XML cannot hold."""
_STYLE_LABELS = {"b": "b", "i": "i", "u": "u", "vertAlign": "sup"}
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th|[eè]?re|er|(?:i?[eè]m)?es?)\b")
_TYPED_LABEL = re.compile(r"\s*(?:\((?:\d{1,2}|[a-z]|[ivx]+|[IVX]+)\)|(?:\d{1,2}\.)+|(?:\d{1,2}|[a-z])\)|[•▪◦])\s+")
_RULED_LINE = re.compile(r"([_.…]{4,}|\s{4,})")

Pieces = list[str | int]
"""A paragraph's text, cut at its tokens, which stand as their numbers."""


class _Token(NamedTuple):
    raw: Raw = ()
    opens: Style | None = None
    """The style of the text up to the token that closes this one."""
    closes: int | None = None


class Paragraph:
    def __init__(self, runs: TidyRuns, number: int) -> None:
        self._tokens: list[_Token] = []
        self._style, self._ordinal_style = usual_style(runs.nodes), runs.ordinal_style
        builder = PassageBuilder(number)
        self._add(builder, _with_label_apart(runs.nodes, self._style, builder), self._style)
        self.passage = builder.build(syntax=PROSE)

    def fits(self, pieces: Pieces) -> bool:
        """Whether a translation has each token once, and its pairs are nested."""
        numbers = [piece for piece in pieces if isinstance(piece, int)]
        if sorted(numbers) != list(range(len(self._tokens))):
            return False
        opened = []
        for number in numbers:
            token = self._tokens[number]
            if token.opens:
                opened.append(number)
            elif token.closes is not None and (not opened or opened.pop() != token.closes):
                return False
        return True

    def written(self, pieces: Pieces, part: Part, proofing: Proofing) -> Iterator[bytes | slice]:
        """Yield the paragraph's content for a translation that fits."""
        styles = [self._style]
        for piece in pieces:
            if isinstance(piece, str):
                for text, style in self._with_ordinals_raised(piece, styles[-1]):
                    yield part.new_run(proofing.properties(part, style), text)
                continue
            token = self._tokens[piece]
            yield from token.raw
            if token.opens:
                styles.append(token.opens)
            elif token.closes is not None:
                styles.pop()

    def _with_ordinals_raised(self, text: str, style: Style) -> list[tuple[str, Style]]:
        if self._ordinal_style is None:
            return [(text, style)]
        parts = enumerate(_ORDINAL_ENDING.split(text))
        return [(part, self._ordinal_style if place % 2 else style) for place, part in parts if part]

    def _add(self, builder: PassageBuilder, nodes: list[Node], usual: Style) -> None:
        place = 0
        while place < len(nodes):
            node, end = nodes[place], place + 1
            if isinstance(node, Kept):
                label = NOT_IN_XML.sub("", node.text) if node.role is Role.WORD and node.text else f"<{node.kind}/>"
                name = label if node.role is Role.WORD else ""
                builder.add(node.role, *self._markup(_Token(node.raw), label), name=name)
            elif isinstance(node, Group):
                self._add_pair(builder, node, usual_style(node.children))
            elif node.style.look == usual.look:
                _add_text(builder, node.text)
            else:
                end = _end_of_stretch(nodes, place, node.style, usual)
                label = next((label for name, label in _STYLE_LABELS.items() if node.style.value(name)), "span")
                self._add_pair(builder, Group((), nodes[place:end], (), label), node.style)
            place = end

    def _add_pair(self, builder: PassageBuilder, group: Group, style: Style) -> None:
        number = len(self._tokens)
        builder.add(Role.OPEN, *self._markup(_Token(group.head, opens=style), f"<{group.kind}>"), name=f"#{number}")
        self._add(builder, group.children, style)
        builder.add(Role.CLOSE, *self._markup(_Token(group.tail, closes=number), f"</{group.kind}>"), name=f"#{number}")

    def _markup(self, token: _Token, label: str) -> Markup:
        """The empty range says that the mark is the file's own code, and was not typed as text."""
        self._tokens.append(token)
        return f"\x0e{len(self._tokens) - 1} {label}\x0f", slice(0, 0)


def pieces_of(passage: Passage, marked: str) -> Pieces:
    """Cut a passage's text, or its translation, at its tokens."""
    spelled = passage.write(marked, lambda text: NOT_IN_XML.sub("", text), _joined)
    pieces: Pieces = []
    done = 0
    for token in _TOKEN.finditer(spelled):
        pieces += [spelled[done : token.start()], int(token[1])]
        done = token.end()
    return [piece for piece in (*pieces, spelled[done:]) if piece != ""]


def shown(markup: Markup) -> str:
    """Return markup as short tags, for a reviewer."""
    return _TOKEN.sub(r"\2", _joined(markup))


def _joined(markup: Markup) -> str:
    return "".join(part for part in markup if isinstance(part, str))


def _with_label_apart(nodes: list[Node], usual: Style, builder: PassageBuilder) -> list[Node]:
    """Add a list item's typed number or bullet as a mark, since models mangle it, and return the rest."""
    first = nodes[0]
    if isinstance(first, Text) and first.style.look == usual.look and (label := _TYPED_LABEL.match(first.text)):
        builder.add(Role.BREAK, label[0])
        return [Text(first.text[label.end() :], first.style, ()), *nodes[1:]]
    return nodes


def _add_text(builder: PassageBuilder, text: str) -> None:
    """A form's blanks, and spaces that set text in columns, keep their length."""
    for place, part in enumerate(_RULED_LINE.split(text)):
        if place % 2:
            builder.add(Role.BREAK if part.isspace() else Role.WORD, part, name=part.strip())
        else:
            builder.add_text(part)


def _end_of_stretch(nodes: list[Node], start: int, style: Style, usual: Style) -> int:
    """Return where a style's stretch ends. It holds what adds to the style, as italics do inside bold."""
    end = start + 1
    for place in range(start + 1, len(nodes)):
        node = nodes[place]
        if isinstance(node, Text) and node.style.look >= style.look and node.style.look != usual.look:
            end = place + 1
        elif not (isinstance(node, Kept) and node.role in (Role.POINT, Role.SPACE)):
            break
    return end
