"""XLIFF 1.2 and 2.0. Each source without a translation gains a target that is marked for review."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape

from fairseq_docnmt.documents.document import Document, character_places
from fairseq_docnmt.documents.formats.html import declares_other_encoding, in_ascii
from fairseq_docnmt.documents.passage import Passage, Role

_START_TAG = re.compile(r"""<[^\s/>]+(?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*(?P<closing>\s*/?>)""")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WRAPPING = ("g", "pc", "mrk")
_HALVES = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), Role.OPEN),
    **dict.fromkeys(("ex", "ept", "ec", "em"), Role.CLOSE),
}
_BREAKS = ("lb", "pb", "cb", "x-lb", "x-br", "x-tab", "xlf:lb", "xlf:pb")
_NOT_YET_TRANSLATED = ("new", "needs-translation", "initial")
_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_REVIEW_2 = {"state": "translated", "subState": "docnmt:needs-review"}


@dataclass
class _Element:
    written_name: str
    attributes: dict[str, str]
    tag: re.Match[str]
    content: list["_Element | str"] = field(default_factory=list)
    content_end: int = 0
    end: int = 0

    @property
    def name(self) -> str:
        return self.written_name.rpartition(":")[2]

    def children(self, *names: str) -> Iterator["_Element"]:
        return (child for child in self.content if isinstance(child, _Element) and child.name in names)

    def child(self, name: str) -> "_Element | None":
        return next(self.children(name), None)

    @property
    def text(self) -> str:
        """With a sign for each code."""
        parts = (p if isinstance(p, str) else p.text if p.name in _WRAPPING else "\ufffc" for p in self.content)
        return "".join(parts)


def read(document: Document) -> None:
    root = _parse(document)
    if root.name != "xliff":
        raise document.error(root.tag.start(), f"the root is <{root.name}>, not <xliff>.")
    is_version_2 = root.attributes.get("version", "").startswith("2")
    key = "trgLang" if is_version_2 else "target-language"
    for element in [root] if is_version_2 else root.children("file"):
        document.require_target_language(element.attributes.get(key), element.tag.start())
        if not element.attributes.get(key):
            _set(document, element, {key: document.languages[1].replace("_", "-")})
    for segment in _segments(root, True):
        _add(document, segment, is_version_2)


def _parse(document: Document) -> _Element:
    """With expat, which tells where each element lies, and fetches nothing."""
    text, place_of, parser = document.text, character_places(document.text), expat.ParserCreate("utf-8")
    path: list[_Element] = []
    closed: list[_Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        place = place_of(parser.CurrentByteIndex)
        tag = _START_TAG.match(text, place)
        assert tag, "expat has read this tag"
        element = _Element(name, attributes, tag)
        if path:
            path[-1].content.append(element)
        path.append(element)
        document.limit_nesting(len(path), place)

    def end(_: str) -> None:
        closed[:] = [element := path.pop()]
        is_empty = element.tag[0].endswith("/>")
        element.content_end = element.tag.end() if is_empty else place_of(parser.CurrentByteIndex)
        element.end = element.content_end if is_empty else text.index(">", element.content_end) + 1

    def refuse(name: str, *_: object) -> None:
        raise document.error(
            place_of(parser.CurrentByteIndex), f"the entity {name} is not expanded. Write its text out."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda data: path[-1].content.append(data)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(text.encode(), True)
    except expat.ExpatError as error:
        place = place_of(max(0, parser.ErrorByteIndex))
        raise document.error(place, f"not well-formed XML: {expat.ErrorString(error.code)}.") from None
    return closed[0]


def _segments(element: _Element, translates: bool) -> Iterator[_Element]:
    translates = element.attributes.get("translate", "yes" if translates else "no") != "no"
    if element.name in ("trans-unit", "segment") and translates:
        yield element
    for child in element.children("file", "body", "group", "trans-unit", "unit", "segment"):
        yield from _segments(child, translates)


def _add(document: Document, segment: _Element, is_version_2: bool) -> None:
    source, target = segment.child("seg-source") or segment.child("source"), segment.child("target")
    if source is None:
        raise document.error(segment.tag.start(), f"<{segment.name}> has no <source>.")
    state = (segment if is_version_2 or target is None else target).attributes.get("state")
    is_copy = target is not None and state in _NOT_YET_TRANSLATED and target.text == source.text
    if not source.text.strip() or (target is not None and target.text.strip() and not is_copy):
        return
    passage = Passage(document.line_at(source.tag.start()))
    _gather(source, passage, document.newline)
    document.passages.append(passage)
    needs_ascii = declares_other_encoding(document.text)

    def content() -> str:
        written = passage.write(passage.translation or passage.text, _escaped, document.expand)
        return in_ascii(written) if needs_ascii else written

    name = source.written_name.removesuffix(source.name) + "target"
    attributes = {} if is_version_2 else _REVIEW
    if is_version_2:
        _set(document, segment, _REVIEW_2)
    if target is None:
        attributes = {key: value for key, value in source.attributes.items() if key == "xml:space"} | attributes
        before = document.text[max(0, source.tag.start() - 200) : source.tag.start()]
        opening = before[len(before.rstrip()) :] + f"<{name}{_written(attributes)}>"
        document.edit(source.end, source.end, lambda: f"{opening}{content()}</{name}>")
    else:
        _set(document, target, attributes)
        document.edit(target.tag.start("closing"), target.end, lambda: f">{content()}</{target.written_name}>")


def _gather(element: _Element, passage: Passage, newline: str) -> None:
    for part in element.content:
        if isinstance(part, str):
            for piece in re.split("([<>&\r\n\t])", part):
                if piece in ("\n", "\t", "\r"):
                    passage.add(Role.SPACE, newline if piece == "\n" else _escaped(piece))
                else:
                    passage.add_text(piece, _escaped(piece))
            continue
        attributes, whole = part.attributes, slice(part.tag.start(), part.end)
        is_kept = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
        if part.name in _WRAPPING and part.content and not is_kept:
            is_segment = attributes.get("mtype") == "seg"
            passage.add(Role.BREAK if is_segment else Role.OPEN, slice(*part.tag.span()), name=part.name)
            _gather(part, passage, newline)
            passage.add(Role.BREAK if is_segment else Role.CLOSE, slice(part.content_end, part.end), name=part.name)
        elif part.name in _HALVES:
            key = next(filter(None, map(attributes.get, ("startRef", "rid", "id"))), "")
            passage.add(_HALVES[part.name], whole, name=f"#{key}")
        elif part.name == "it" or (attributes.get("ctype") or attributes.get("subType")) in _BREAKS:
            passage.add(Role.BREAK, whole)
        else:
            passage.add(Role.WORD, whole, name=f"<{part.name} id={attributes.get('id', '')}>")


def _escaped(text: str) -> str:
    return escape(_NOT_IN_XML.sub("", text), {"\r": "&#13;"})


def _written(attributes: dict[str, str]) -> str:
    return "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())


def _set(document: Document, element: _Element, attributes: dict[str, str]) -> None:
    """The tag's other attributes stay as they are written."""
    start, end = element.tag.start(), element.tag.start("closing")
    missing = dict(attributes)

    def changed(found: re.Match[str]) -> str:
        return _written({found[1]: missing.pop(found[1])}) if found[1] in missing else found[0]

    tag = re.sub(r"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""", changed, document.text[start:end])
    document.edit(start, end, tag + _written(missing))
