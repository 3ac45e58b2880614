"""One version of a document, as trees that can be compared and changed."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from lxml import etree

from fairseq_docnmt.formats.word.archive import Archive

Xml = Any
"""An element of lxml."""

NOTES = {"footnoteReference": "footnotes", "endnoteReference": "endnotes"}
_BLOCKS = ("p", "tbl", "tr", "tc", "altChunk")
_TRANSPARENT = ("sdt", "sdtContent", "customXml")
"""Programs add and drop these around blocks as they save."""


class CannotMerge(Exception):
    """Both sides changed one thing, or the source changed something that cannot be carried over."""


class Version:
    def __init__(self, content: bytes) -> None:
        self.archive = Archive(content, "the document")
        self.trees: dict[str, Xml] = {}
        self.relationships = cache(self.archive.relationships)
        self.root = self.tree(self.archive.main)
        self.namespace = f"{{{etree.QName(self.root).namespace}}}"
        self.body = self.root.find("{*}body")
        if self.body is None:
            raise CannotMerge
        self._indexes: dict[tuple[str, str, str], dict[str, Xml]] = {}

    def tree(self, part: str) -> Xml:
        if part not in self.trees:
            if part not in self.archive.parts:
                raise CannotMerge
            parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
            self.trees[part] = etree.fromstring(self.archive.parts[part], parser)
            if self.trees[part].getroottree().docinfo.doctype:
                raise CannotMerge
        return self.trees[part]

    def part_of(self, element: Xml) -> str:
        root = element.getroottree().getroot()
        return next(part for part, tree in self.trees.items() if tree is root)

    def root_of(self, kind: str) -> Xml | None:
        """Return the tree of the part of one kind, such as `styles`."""
        parts = (each.target for each in self.relationships(self.archive.main).values() if each.kind == kind)
        return next(map(self.tree, parts), None)

    def value(self, element: Xml | None, key: str = "val") -> str:
        return "" if element is None else element.get(self.namespace + key, "")

    def index(self, kind: str, tag: str, key: str) -> dict[str, Xml]:
        """Return the styles, notes or lists that the file came with, by their ids."""
        if (kind, tag, key) not in self._indexes:
            root = self.root_of(kind)
            found = [] if root is None else root.iterchildren(f"{{*}}{tag}")
            self._indexes[kind, tag, key] = {self.value(each, key): each for each in found}
        return self._indexes[kind, tag, key]

    def note(self, reference: Xml) -> Xml:
        kind = NOTES[name_of(reference)]
        note = self.index(kind, kind.removesuffix("s"), "id").get(self.value(reference, "id"))
        if note is None:
            raise CannotMerge
        return note

    def style_name(self, identifier: str) -> str:
        """Word gives styles other ids in each of its languages, but the same names."""
        style = self.index("styles", "style", "styleId").get(identifier)
        return (identifier if style is None else self.value(style.find("{*}name"))).lower()

    @cached_property
    def styles_by_name(self) -> dict[str, Xml]:
        return {self.style_name(key): style for key, style in self.index("styles", "style", "styleId").items()}

    def list_definition(self, identifier: str) -> list[Xml]:
        """Return a list's abstract definition and its own, or nothing if there is no such list."""
        own = self.index("numbering", "num", "numId").get(identifier)
        shared_id = None if own is None else self.value(own.find("{*}abstractNumId"))
        shared = self.index("numbering", "abstractNum", "abstractNumId").get(shared_id or "")
        return [] if shared is None else [shared, own]

    def comment_text(self, identifier: str) -> str:
        comment = self.index("comments", "comment", "id").get(identifier)
        return "" if comment is None else text_of(comment)

    def margins(self) -> list[dict[tuple[str, str], Xml]]:
        """Return each section's headers and footers, with those that it takes over from the section before."""
        sections: list[dict[tuple[str, str], Xml]] = []
        for section in self.body.iter("{*}sectPr"):
            own = dict(sections[-1]) if sections else {}
            for reference in section.iterchildren("{*}headerReference", "{*}footerReference"):
                for key in relationship_keys(reference):
                    if related := self.relationships(self.archive.main).get(reference.get(key)):
                        own[name_of(reference), self.value(reference, "type")] = self.tree(related.target)
            sections.append(own)
        return sections


def name_of(element: Xml) -> str:
    return str(element.tag).rpartition("}")[2]


def children_of(element: Xml) -> Iterator[Xml]:
    """Yield the child elements, without XML's comments."""
    return element.iterchildren(etree.Element)


def text_of(element: Xml) -> str:
    return "".join(text.text or "" for text in element.iter("{*}t"))


def relationship_keys(element: Xml) -> list[str]:
    """Return the attributes that name one of the part's relationships."""
    return [key for key in element.attrib if "/relationships}" in key or key.endswith("}relid")]


def blocks_of(container: Xml) -> list[Xml]:
    """Return the paragraphs, tables, rows or cells that a container holds."""
    blocks = []
    for child in children_of(container):
        if name_of(child) in _BLOCKS:
            blocks.append(child)
        elif name_of(child) in _TRANSPARENT:
            blocks += blocks_of(child)
    return blocks


def note_references(element: Xml) -> list[Xml]:
    return list(element.iter(*(f"{{*}}{name}" for name in NOTES)))
