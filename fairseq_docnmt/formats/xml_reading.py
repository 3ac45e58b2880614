"""What the readers of markup share: limits, entities, and lxml with external entities and the network off."""

import html
import html.entities
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from lxml import etree

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import normalize, open_binary, read_raw_lines

MAX_UNIT_BYTES = 50_000_000
"""The limit on one document or translation unit, after decompression."""
MAX_EXPANSION = 200
"""How many times a compressed file may grow, once it is past MAX_UNIT_BYTES. Real markup grows about ten times."""

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_ENTITY = re.compile(r"&(?:\w{2,8}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BREAK = re.compile(
    r"^(x-|xlf:)?(lb|pb|cb|br|tab|cr|newline|linebreak|nbsp)$|</?(\w+:)?(br|cr|hr|p|li|td|tab|line-break)\b"
    r"""|\\(n|t|tab|line|par)\b|\\[nt]$|&(nbsp|#0*(9|10|13|160)|#x0*(9|a|d|a0));|^\s+$|["'][\t\n\r\xa0]+["']""",
    re.IGNORECASE,
)
"""The signs of a break, in a code's type or in the markup that it stands for."""
_SAFE = {"resolve_entities": False, "no_network": True, "load_dtd": False, "remove_comments": True, "remove_pis": True}


class Budget:
    """Counts a file's bytes as they are read, and refuses it as soon as it is past a limit."""

    def __init__(self, path: Path) -> None:
        self.path, self.total, self.in_unit = path, 0, 0
        self.limit = max(MAX_UNIT_BYTES, MAX_EXPANSION * path.stat().st_size)

    def spend(self, size: int) -> None:
        self.total += size
        self.in_unit += size
        if self.in_unit > MAX_UNIT_BYTES:
            raise UserError(f"{self.path} has a document of more than {MAX_UNIT_BYTES:,} bytes of markup. Split it.")
        if self.total > self.limit:
            cure = "If that is right, decompress it first."
            raise UserError(f"{self.path} grows more than {MAX_EXPANSION} times when decompressed. {cure}")

    def lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(read_raw_lines(self.path), 1):
            self.spend(len(line) + 1)
            yield number, line

    def blocks(self, size: int) -> Iterator[bytes]:
        with open_binary(self.path) as file:
            while block := file.read(size):
                self.spend(len(block))
                yield block


def unescape(text: str) -> str:
    """Replace whole entities only. A bare ampersand, as in AT&T or `&copy=1`, is text."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]) if is_entity(entity[0]) else entity[0], text)


def is_entity(text: str) -> bool:
    return text[1] == "#" or text[1:] in html.entities.html5


def root_name(path: Path) -> str:
    return local_name(next(_parse(path, Budget(path), events=("start",))))


def units(path: Path, *names: str) -> Iterator[Any]:
    """Yield each whole element of these names, and then forget it. Its ancestors keep their attributes."""
    budget = Budget(path)
    for element in _parse(path, budget, events=("end",), tag=[f"{{*}}{name}" for name in names]):
        yield element
        budget.in_unit = 0
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def whole_tree(path: Path) -> Any:
    budget = Budget(path)
    for element in _parse(path, budget, events=("end",)):  # noqa: B007 (the last is the root)
        budget.in_unit = 0
    return element


def write_tree(root: Any, output: IO[str]) -> None:
    output.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(root, encoding="unicode")}\n')


def text_of(segment: Any, path: Path, skipped: tuple[str, ...] = ()) -> str:
    """Return an element's text without the `skipped` codes. One for a line break or a tab leaves a space."""
    pieces = [segment.text or ""]
    for child in segment:
        refuse_entity(child, segment, path)
        if local_name(child) not in skipped:
            pieces.append(text_of(child, path, skipped))
        elif is_a_break(child.attrib, "".join(child.itertext())):
            pieces.append(" ")
        pieces.append(child.tail or "")
    return "".join(pieces)


def refuse_entity(child: Any, segment: Any, path: Path) -> None:
    if child.tag is etree.Entity:
        place = f"{path}, line {segment.sourceline}"
        raise UserError(f"{place}: the entity {child.text} is not expanded. Write its text in its place.")


def is_a_break(attributes: Mapping[str, str], content: str) -> bool:
    """Whether an inline code stands for a line break or a tab."""
    described = [attributes.get(key, "") for key in ("type", "ctype", "subType", "equiv-text", "equiv", "disp")]
    return any(map(_BREAK.search, [*described, content])) or attributes.get("hex", "").upper() in ("000B", "000C")


def set_text(segment: Any, text: str) -> None:
    del segment[:]
    segment.text = NOT_IN_XML.sub("", text)


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _parse(path: Path, budget: Budget, **options: Any) -> Iterator[Any]:
    parser = etree.XMLPullParser(**options, **_SAFE)
    try:
        for block in budget.blocks(1 << 15):
            parser.feed(block)
            yield from (element for _, element in parser.read_events())
        parser.close()
    except (etree.LxmlError, UnicodeError) as error:
        reason = normalize(str(getattr(error, "msg", error)))
        cure = "Mend it or, if it is SGML with bare ampersands, end its name in .sgm."
        raise UserError(f"{path} is not well-formed XML: {reason}. {cure}") from None
    yield from (element for _, element in parser.read_events())
