"""Copying XML from the new version into the reviewer's, where links, styles, notes and lists have other ids."""

import re
from collections.abc import Iterator
from itertools import count

from lxml import etree

from fairseq_docnmt.formats.word.merging.comparing import STYLE_REFERENCES
from fairseq_docnmt.formats.word.merging.package import Package
from fairseq_docnmt.formats.word.merging.version import (
    NOTES,
    CannotMerge,
    Version,
    Xml,
    name_of,
    note_references,
    relationship_keys,
)

_COMMENT_MARKS = ("commentRangeStart", "commentRangeEnd", "commentReference")
_NUMBERED = ("ins", "del", "rPrChange", "pPrChange")
_NOT_CARRIED = ("sectPr", "dataBinding", "moveFrom", "moveTo", "permStart", "permEnd", "lvlPicBulletId", "altChunk")
_FIRST_NEW_ID = 100_000


class Carrier:
    def __init__(self, reviewed: Version, new: Version) -> None:
        self.reviewed, self.new, self.package = reviewed, new, Package(reviewed, new)
        self.lists: dict[str, str] = {"0": "0"}
        """The reviewer's id for each list of the new version, as far as it is known."""
        self.notes: dict[Xml, Xml] = {}
        """The reviewer's note for each note of the new version, as far as it is known."""
        self._w = reviewed.namespace
        self._ids = count(max([_FIRST_NEW_ID, *_numbers_in(reviewed)]) + 1)
        self._styles = {name: reviewed.value(style, "styleId") for name, style in reviewed.styles_by_name.items()}
        self._bookmarks = self._shared_bookmarks()
        comments = reviewed.index("comments", "comment", "id")
        self._comments = {reviewed.comment_text(identifier): identifier for identifier in comments}
        self._notes_before = {each: reviewed.note(each) for each in note_references(reviewed.body)}
        self._notes_now = dict(self._notes_before)

    def copy(self, element: Xml, part: str) -> Xml:
        """Return a copy of an element of the new version that can stand in one of the reviewer's parts."""
        # A copy through text keeps the namespaces that only an attribute's value names.
        copy = etree.fromstring(etree.tostring(element, with_tail=False))
        relationships = self.new.relationships(self.new.part_of(element))
        for each in list(copy.iter(etree.Element)):
            for key in filter(each.get, relationship_keys(each)):
                if each.get(key) not in relationships:
                    raise CannotMerge
                each.set(key, self.package.relate(part, relationships[each.get(key)]))
            for key in [key for key in each.attrib if key.endswith(("}paraId", "}textId"))]:
                del each.attrib[key]
            self._renumber(each)
        return copy

    def written(self) -> bytes:
        """Return the reviewer's document, with its notes in the order of their references, which LibreOffice needs."""
        references = note_references(self.reviewed.body)
        for name, kind in NOTES.items():
            before = [each for each in self._notes_before if name_of(each) == name]
            now = [each for each in references if name_of(each) == name]
            if now != before:
                self._put_in_order(self.package.root_of(kind), now)
        return self.package.written()

    def _put_in_order(self, root: Xml, references: list[Xml]) -> None:
        separators = [note for note in root if self.reviewed.value(note, "type") not in ("", "normal")]
        first = max([0, *(int(self.reviewed.value(note, "id")) for note in separators)]) + 1
        root[:] = [*separators, *(self._notes_now[reference] for reference in references)]
        for number, reference in enumerate(references, first):
            reference.set(self._w + "id", str(number))
            self._notes_now[reference].set(self._w + "id", str(number))

    def _renumber(self, element: Xml) -> None:
        name, value, identifier = name_of(element), self.new.value(element), self.new.value(element, "id")
        if name in _NOT_CARRIED:
            raise CannotMerge
        if name in STYLE_REFERENCES and value:
            element.set(self._w + "val", self._style(value))
        elif name == "numId":
            element.set(self._w + "val", self._list(value))
        elif name in NOTES:
            self._notes_now[element] = self._note(element)
        elif name in ("bookmarkStart", "bookmarkEnd"):
            element.set(self._w + "id", self._bookmarks.setdefault(identifier, str(next(self._ids))))
        elif name in _COMMENT_MARKS:
            if self.new.comment_text(identifier) not in self._comments:
                raise CannotMerge
            element.set(self._w + "id", self._comments[self.new.comment_text(identifier)])
        elif name in _NUMBERED or name == "docPr":
            element.set("id" if name == "docPr" else self._w + "id", str(next(self._ids)))

    def _style(self, identifier: str) -> str:
        name, sheet = self.new.style_name(identifier), self.reviewed.root_of("styles")
        if name in self._styles or name not in self.new.styles_by_name:
            return self._styles.get(name, identifier)
        if sheet is None:
            raise CannotMerge
        self._styles[name] = f"{identifier}{next(self._ids)}" if identifier in self._styles.values() else identifier
        style = self.copy(self.new.styles_by_name[name], self.reviewed.part_of(sheet))
        style.set(self._w + "styleId", self._styles[name])
        sheet.append(style)
        return self._styles[name]

    def _list(self, identifier: str) -> str:
        if identifier not in self.lists and (definition := self.new.list_definition(identifier)):
            root = self.package.root_of("numbering")
            self.lists[identifier] = number = str(
                1 + max([0, *_list_numbers(root, self.reviewed), *map(int, self.lists.values())])
            )
            shared, own = (self.copy(each, self.reviewed.part_of(root)) for each in definition)
            etree.strip_elements(shared, "{*}nsid")  # Word takes lists with one nsid for one list.
            shared.set(self._w + "abstractNumId", number)
            own.set(self._w + "numId", number)
            own.find("{*}abstractNumId").set(self._w + "val", number)
            place = sum(name_of(each) in ("numPicBullet", "abstractNum") for each in root)
            root[place:place] = [shared, own]
        return self.lists.get(identifier, "0")

    def _note(self, reference: Xml) -> Xml:
        note = self.new.note(reference)
        if note not in self.notes:
            if note_references(note):
                raise CannotMerge
            root = self.package.root_of(NOTES[name_of(reference)])
            self.notes[note] = self.copy(note, self.reviewed.part_of(root))
        return self.notes[note]

    def _shared_bookmarks(self) -> dict[str, str]:
        """Return the reviewer's id for each bookmark of the new version that has the same name."""

        def ids(version: Version) -> dict[str, str]:
            starts = version.body.iter("{*}bookmarkStart")
            return {version.value(start, "name"): version.value(start, "id") for start in starts}

        theirs = ids(self.reviewed)
        return {identifier: theirs[name] for name, identifier in ids(self.new).items() if name in theirs}


def _numbers_in(version: Version) -> Iterator[int]:
    for element in version.body.iter(etree.Element):
        identifier = version.value(element, "id") or element.get("id", "")
        if re.fullmatch("[0-9]{1,9}", identifier):
            yield int(identifier)


def _list_numbers(root: Xml, version: Version) -> Iterator[int]:
    for each in root.iterchildren("{*}num", "{*}abstractNum"):
        yield int(version.value(each, "numId") or version.value(each, "abstractNumId"))
