"""A paragraph's content: text, things that are kept, and groups that move with their words."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fairseq_docnmt.formats.word.part import Raw
from fairseq_docnmt.formats.word.styles import Style
from fairseq_docnmt.text.passage import Role


@dataclass
class Text:
    text: str
    style: Style
    raw: Raw
    """The run as the file has it, for when it is kept."""


@dataclass
class Kept:
    """Something that is written back as it was: a tab, a picture, a note's reference, a field."""

    role: Role
    raw: Raw
    kind: str
    """The element's name, or for a field's character `begin`, `separate` or `end`."""
    text: str = ""
    """What a reader sees of it; or a piece of a field's instruction; or the id of a bookmark or a comment."""


@dataclass
class Group:
    """Content between a head and a tail: a link, a tracked insertion, a content control, a comment's range."""

    head: Raw
    children: list["Node"]
    tail: Raw
    kind: str
    identity: dict[str, str] = field(default_factory=dict)
    """The attributes by which two halves of one link or insertion are known."""


Node = Text | Kept | Group
Report = Callable[[str], None]
"""Says what kind of prose is left untranslated."""


def raw_of(nodes: list[Node]) -> Raw:
    pieces: list[bytes | slice] = []
    for node in nodes:
        pieces += (*node.head, *raw_of(node.children), *node.tail) if isinstance(node, Group) else node.raw
    return tuple(pieces)


def texts_in(nodes: list[Node]) -> list[Text]:
    found = []
    for node in nodes:
        if isinstance(node, Text):
            found.append(node)
        elif isinstance(node, Group):
            found += texts_in(node.children)
    return found


def text_of(nodes: list[Node]) -> str:
    return "".join(text.text for text in texts_in(nodes))


def kept_whole(nodes: list[Node], kind: str) -> Kept:
    """Make one thing of some nodes. It is a word of its sentence if a reader sees text in it."""
    text = text_of(nodes) or "".join(node.text for node in nodes if isinstance(node, Kept) and node.role is Role.WORD)
    return Kept(Role.WORD if text.strip() else Role.POINT, raw_of(nodes), kind, text)
