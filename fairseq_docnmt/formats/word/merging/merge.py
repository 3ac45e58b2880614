"""A three-way merge of Word documents, paragraph by paragraph.

The result is the reviewer's file, into which the source's changes are carried. So whatever the reviewer did elsewhere
stays, even where it cannot be told from what a program does in saving.
"""

from lxml import etree

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.word.merging.carrying import Carrier
from fairseq_docnmt.formats.word.merging.comparing import exact, exact_content, visible, visible_layout
from fairseq_docnmt.formats.word.merging.editing import (
    insert_after,
    move_field_end,
    open_fields,
    remove_block,
    replace_content,
    text_boxes_of,
)
from fairseq_docnmt.formats.word.merging.pairing import matching_lists, paired, paired_by_text
from fairseq_docnmt.formats.word.merging.version import (
    CannotMerge,
    Version,
    Xml,
    blocks_of,
    name_of,
    note_references,
)

_PROPERTIES = {"tbl": "tblPr", "tr": "trPr", "tc": "tcPr"}


def merge(base: bytes, reviewed: bytes, new: bytes) -> bytes | None:
    """Return a document with both the reviewer's changes and the source's, or None if that cannot be done safely.

    `base` is the last translation as the machine made it, before any merging. `reviewed` is the file as it is now, and
    `new` is today's translation. Where both changed one paragraph, the answer is None.
    """
    if reviewed in (base, new):
        return new
    if new == base:
        return reviewed
    try:
        return _Merge(Version(base), Version(reviewed), Version(new)).result()
    except (CannotMerge, UserError, etree.LxmlError, ValueError):  # The last is for an id that is no number.
        return None


class _Merge:
    def __init__(self, base: Version, reviewed: Version, new: Version) -> None:
        if not base.namespace == reviewed.namespace == new.namespace:
            raise CannotMerge
        self.base, self.reviewed, self.new = base, reviewed, new
        self.carrier = Carrier(reviewed, new)

    def result(self) -> bytes:
        if self.reviewed.archive.parts == self.base.archive.parts:
            return self.new.archive.content
        unended = open_fields(self.reviewed.body, self.reviewed)
        self.carrier.lists |= matching_lists(self.base, self.reviewed, self.new)
        self._merge_styles()
        self._merge_sections()
        self._merge_blocks(self.base.body, self.reviewed.body, self.new.body)
        if open_fields(self.reviewed.body, self.reviewed) != unended:
            raise CannotMerge  # A program has moved the end of a field that spans paragraphs.
        return self.carrier.written()

    def _merge_styles(self) -> None:
        for name, before in self.base.styles_by_name.items():
            after, theirs = self.new.styles_by_name.get(name), self.reviewed.styles_by_name.get(name)
            if after is not None and theirs is not None:
                for properties in ("pPr", "rPr"):
                    self._merge_properties(before, theirs, after, properties)
        defaults = [version.root_of("styles") for version in (self.base, self.reviewed, self.new)]
        if all(root is not None for root in defaults):
            self._merge_properties(defaults[0], defaults[1], defaults[2], "docDefaults")

    def _merge_sections(self) -> None:
        before, after = (
            [exact(each, section) for section in each.body.iter("{*}sectPr")] for each in (self.base, self.new)
        )
        if before != after:
            raise CannotMerge
        theirs, done = self.reviewed.margins(), set()
        for place, (old, new) in enumerate(zip(self.base.margins(), self.new.margins(), strict=True)):
            for kind in sorted(old.keys() & new.keys()):
                if exact(self.base, old[kind]) == exact(self.new, new[kind]):
                    continue
                if len(theirs) != len(before) or kind not in theirs[place]:
                    raise CannotMerge
                if theirs[place][kind] not in done:
                    done.add(theirs[place][kind])
                    self._merge_blocks(old[kind], theirs[place][kind], new[kind])

    def _merge_blocks(self, base: Xml, reviewed: Xml, new: Xml) -> None:
        """Carry the changes among the paragraphs, tables, rows or cells of one container."""
        before, theirs, after = blocks_of(base), blocks_of(reviewed), blocks_of(new)
        keys = [exact(self.base, block) for block in before], [exact(self.new, block) for block in after]
        if keys[0] == keys[1]:
            return
        if name_of(base) == "tr" and not len(before) == len(theirs) == len(after):
            raise CannotMerge  # A column has come or gone, which changes the table's grid.
        to_new, counterparts = paired(before, after, keys), self._counterparts(before, theirs)
        to_base = {other: place for place, other in to_new.items()}
        part, last, done = self.reviewed.part_of(reviewed), None, 0
        for place, block in enumerate(after):
            if place not in to_base:
                copy = self.carrier.copy(block, part)
                insert_after(last, copy, reviewed, block)
                last = copy
                continue
            old = to_base[place]
            if keys[0][old] != keys[1][place]:
                self._merge_block(before[old], counterparts.get(old), block)
            passed = [counterparts[each] for each in range(done, old + 1) if each in counterparts]
            last, done = passed[-1] if passed else last, old + 1
        for place, block in enumerate(before):
            if place not in to_new:
                self._require_unchanged(block, counterparts.get(place))
                remove_block(counterparts[place], self.reviewed)
        if name_of(reviewed) == "tc" and list(map(name_of, blocks_of(reviewed)[-1:])) != ["p"]:
            raise CannotMerge  # Word takes a cell that ends in no paragraph for damage.

    def _counterparts(self, before: list[Xml], theirs: list[Xml]) -> dict[int, Xml]:
        """Return the reviewer's block for each place in the base."""
        counterparts = {place: theirs[other] for place, other in paired_by_text(before, theirs).items()}
        surplus = {
            place: open_fields(block, self.reviewed) - open_fields(before[place], self.base)
            for place, block in counterparts.items()
            if name_of(block) == "p"
        }
        for place in surplus:
            # LibreOffice ends a table of contents in its last entry, where a change to the entries would cut it.
            if surplus[place] == -1 and surplus.get(place + 1) == 1:
                move_field_end(counterparts[place], counterparts[place + 1])
        return counterparts

    def _merge_block(self, base: Xml, reviewed: Xml | None, new: Xml) -> None:
        if reviewed is None or name_of(base) == "altChunk":
            raise CannotMerge
        if name_of(base) == "p":
            self._merge_paragraph(base, reviewed, new)
        else:
            self._merge_properties(base, reviewed, new, _PROPERTIES[name_of(base)])
            self._merge_blocks(base, reviewed, new)

    def _merge_paragraph(self, base: Xml, reviewed: Xml, new: Xml) -> None:
        has_same_layout = visible_layout(self.base, base) == visible_layout(self.reviewed, reviewed)
        self._merge_properties(base, reviewed, new, "pPr", is_unchanged=has_same_layout)
        before = exact_content(self.base, base, is_deep=False, without="pPr")
        is_rewritten = before != exact_content(self.new, new, is_deep=False, without="pPr")
        if is_rewritten and visible(self.reviewed, reviewed) != visible(self.base, base):
            raise CannotMerge
        self._merge_notes(base, reviewed, new)
        if is_rewritten:
            replace_content(reviewed, self.carrier.copy(new, self.reviewed.part_of(reviewed)), self.reviewed)
            return
        old_boxes, their_boxes, new_boxes = map(text_boxes_of, (base, reviewed, new))
        for place, (old, now) in enumerate(zip(old_boxes, new_boxes, strict=True)):
            if exact(self.base, old[0]) != exact(self.new, now[0]):
                if len(their_boxes) != len(old_boxes):
                    raise CannotMerge
                for copy in their_boxes[place]:
                    self._merge_blocks(old[0], copy, now[0])

    def _merge_notes(self, base: Xml, reviewed: Xml, new: Xml) -> None:
        before, after = list(map(self.base.note, note_references(base))), list(map(self.new.note, note_references(new)))
        theirs = list(map(self.reviewed.note, note_references(reviewed)))
        keys = [exact(self.base, note) for note in before], [exact(self.new, note) for note in after]
        if len(theirs) != len(before):
            if keys[0] != keys[1]:
                raise CannotMerge
            return
        to_new = paired(before, after, keys)
        for place, note in enumerate(before):
            if place in to_new:
                self.carrier.notes[after[to_new[place]]] = theirs[place]
                self._merge_blocks(note, theirs[place], after[to_new[place]])
            else:
                self._require_unchanged(note, theirs[place])

    def _merge_properties(self, base: Xml, reviewed: Xml, new: Xml, name: str, *, is_unchanged: bool = False) -> None:
        """Carry a change of properties, if the reviewer's are as they were or `is_unchanged` vouches for them."""
        old, theirs, now = (each.find(f"{{*}}{name}") for each in (base, reviewed, new))
        # Word fits a cell's width to its text, and a paragraph's mark shows nothing.
        passing = {"tcPr": "tcW", "pPr": "rPr"}.get(name, "")
        before = exact_content(self.base, old, without=passing)
        if before == exact_content(self.new, now, without=passing):
            return
        if not (is_unchanged or before == exact_content(self.reviewed, theirs, without=passing)):
            raise CannotMerge
        comes_first = name_of(reviewed) in ("p", "tbl", "tc")
        if (theirs is None and not comes_first) or reviewed.find("{*}pPr/{*}sectPr") is not None:
            raise CannotMerge
        place = 0 if theirs is None else reviewed.index(theirs)
        copies = [] if now is None else [self.carrier.copy(now, self.reviewed.part_of(reviewed))]
        reviewed[place : place + (theirs is not None)] = copies

    def _require_unchanged(self, base: Xml, reviewed: Xml | None) -> None:
        """What the source has dropped may go only if the reviewer has left it, and its notes, as they were."""
        if reviewed is None or visible(self.base, base) != visible(self.reviewed, reviewed):
            raise CannotMerge
        for old, theirs in zip(note_references(base), note_references(reviewed), strict=True):
            if visible(self.base, self.base.note(old)) != visible(self.reviewed, self.reviewed.note(theirs)):
                raise CannotMerge
