"""XML as a stream of elements that know where they lie in their file. It uses expat, which fetches nothing."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from xml.parsers import expat

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.passage import MAX_NESTING


@dataclass(eq=False)
class Element:
    written_name: str
    attributes: dict[str, str]
    parent: "Element | None"
    start: int
    """The byte at which its start tag begins."""
    close: int = 0
    """The byte at which its end tag begins, if it has one."""
    content: list["Element | str"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.written_name.rpartition(":")[2]

    def children(self, name: str | None = None) -> list["Element"]:
        return [child for child in self.content if isinstance(child, Element) and name in (None, child.name)]

    def child(self, name: str) -> "Element | None":
        return next(iter(self.children(name)), None)

    def descendants(self) -> Iterator["Element"]:
        for child in self.children():
            yield child
            yield from child.descendants()

    def lineage(self) -> list["Element"]:
        """Return the element and its ancestors, nearest first."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def inherited(self, *keys: str) -> str | None:
        """Return the nearest value of any of these attributes."""
        return next(filter(None, (element.attributes.get(key) for element in self.lineage() for key in keys)), None)

    def all_text(self) -> str:
        return "".join(part if isinstance(part, str) else part.all_text() for part in self.content)


def declared_encoding(content: bytes) -> str | None:
    """Return the encoding that an XML declaration names."""
    parser, named = expat.ParserCreate(), []
    parser.XmlDeclHandler = lambda version, encoding, standalone: named.append(encoding)
    with suppress(expat.ExpatError, LookupError, ValueError):  # Reading the whole file will say what is wrong.
        parser.Parse(content[: content.find(b">") + 2])
    return named[0] if named else None


def elements(blocks: Iterable[bytes], name: str, units: Collection[str], encoding: str | None) -> Iterator[Element]:
    """Yield each of the `units` whole, and each element outside them without content, so that memory stays flat."""
    parser = expat.ParserCreate(encoding)
    path: list[tuple[Element, bool]] = []  # Each open element, and whether it keeps its content.
    closed: list[Element] = []

    def error(message: str) -> UserError:
        return UserError(f"{name}, line {parser.CurrentLineNumber}: {message}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        parent, is_in_unit = path[-1] if path else (None, False)
        element = Element(tag, attributes, parent, parser.CurrentByteIndex)
        add(element)
        path.append((element, is_in_unit or element.name in units))
        if len(path) > MAX_NESTING:
            raise error(f"elements are nested more than {MAX_NESTING} deep. Close them, or split the file.")

    def add(part: Element | str) -> None:
        if path and path[-1][1]:
            path[-1][0].content.append(part)

    def end(tag: str) -> None:
        element, _ = path.pop()
        element.close = parser.CurrentByteIndex
        if not (path and path[-1][1]):
            closed.append(element)

    def refuse(entity: str, *_: object) -> None:
        raise error(f"the entity {entity} is not expanded. Write its text out.")

    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, add
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    for block in chain(filter(None, blocks), [b""]):
        try:
            parser.Parse(block, not block)
        except expat.ExpatError as failure:
            raise error(f"not well-formed XML: {expat.ErrorString(failure.code)}.") from None
        except (LookupError, ValueError) as failure:
            raise error(f"{failure}. Save the file as UTF-8.") from None
        yield from closed
        closed.clear()
