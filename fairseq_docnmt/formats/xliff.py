"""XLIFF 1.2 and 2.x. Each source without a translation gains a target to review."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats import xliff_reading as reading
from fairseq_docnmt.formats.format import SYSTEM_NAME, Format
from fairseq_docnmt.formats.merging.entries import xliff_entries
from fairseq_docnmt.formats.notes import is_our_note, notes_for
from fairseq_docnmt.formats.xliff_inline import WRAPPING, InlineReader, with_unique_ids
from fairseq_docnmt.formats.xml_editing import EditedXml, escaped, written_attributes
from fairseq_docnmt.formats.xml_elements import Element
from fairseq_docnmt.text.passage import Expand, Passage

_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}


class _Room(NamedTuple):
    """The range that new notes take, the space before each, and the tags around them all."""

    start: int
    end: int
    space: str
    frame: tuple[str, str] = ("", "")


class _Xliff(EditedXml):
    def __init__(self, content: bytes, name: str, languages: tuple[str, str]) -> None:
        super().__init__(content, name, languages, reading.UNITS)
        root = self.root
        if root.name != "xliff":
            raise self.error(self.tag(root).start(), f"the root is <{root.name}>, not <xliff>.")
        self._is_version_2 = root.attributes.get("version", "").startswith("2")
        if self._is_version_2:
            self._settle_languages(root, "srcLang", "trgLang")
        for element in self.inner:
            if element.name == "file" and element.parent is root and not self._is_version_2:
                self._settle_languages(element, "source-language", "target-language")
        for element in self.inner:
            if element.name in reading.UNITS:
                self._add_unit(element)

    def _settle_languages(self, element: Element, source_key: str, target_key: str) -> None:
        self.require_source_language(element.attributes.get(source_key), self.tag(element).start())
        self.require_target_language(element.attributes.get(target_key), self.tag(element).start())
        if not element.attributes.get(target_key):
            self.set_attributes(element, {target_key: self.target_tag})

    def _add_unit(self, unit: Element) -> None:
        is_translated = unit.inherited("translate") != "no"
        if not (is_translated or any(map(reading.asks_to_translate, unit.descendants()))):
            return
        reader, keeps_a_target = InlineReader(self, is_translated), False
        segments = _own_children(unit, "segment", "ignorable") if unit.name == "unit" else [unit]
        added: list[tuple[str, Passage]] = []
        number = 0
        for segment in segments:
            if segment.name == "ignorable":
                reader.skip(segment.child("source") or segment)
                continue
            number += 1
            added += [(f"segment {name or number}: ", passage) for name, passage in self._add_segment(segment, reader)]
            if _keeps_words(segment):
                keeps_a_target = True
                self.finished_pairs += filter(all, reading.pairs_for_a_memory(segment))
        if added:
            needs_names = number > 1 or keeps_a_target or len(added) > 1
            self._add_notes(unit, [(name * needs_names, passage) for name, passage in added], keeps_a_target)

    def _add_segment(self, segment: Element, reader: InlineReader) -> list[tuple[str | None, Passage]]:
        """Return the new passages, each with its sentence's id if it fills only a part of the target."""
        source, target = _source_of(segment), segment.child("target")
        if source is None:
            raise self.error(self.tag(segment).start(), f"<{segment.name}> has no <source>.")
        if _is_blank(source) or _is_filled(segment, source, target):
            reader.skip(source)
            return self._add_missing_sentences(segment, source, target, reader) if target else []
        self.require_source_language(source.attributes.get("xml:lang"), self.tag(source).start())
        attributes = _namespaces(source) | ({} if self._is_version_2 else _REVIEW)
        if self._is_version_2:
            self.set_attributes(segment, reading.REVIEW_2)
        passage = reader.passage_of(source)
        if target is None:
            name = _prefix(source) + "target"
            spacing = {key: value for key, value in source.attributes.items() if key == "xml:space"}
            opening = self.space_before(source) + f"<{name}{written_attributes(spacing | attributes)}>"
            end = self.end_tag(source).stop
            self._add_between(passage, end, end, opening, f"</{name}>")
        else:
            self.set_attributes(target, attributes)
            self._fill(target, passage)
        return [(None, passage)]

    def _add_missing_sentences(
        self, segment: Element, source: Element, target: Element, reader: InlineReader
    ) -> list[tuple[str | None, Passage]]:
        """In XLIFF 1.2, fill those sentences of a half-translated target that are empty, copied or absent."""
        written, added = reading.sentences_in(target), list[tuple[str | None, Passage]]()
        place, is_first = self.tag(target).end(), True
        for name, sentence in reading.sentences_in(source).items() if written else ():
            own = written.get(name)
            if not (_is_blank(sentence) or _is_filled(segment, sentence, own)):
                added.append((name, passage := reader.passage_of(sentence)))
                opening, closing = self.tag(sentence)[0], self.text[self.end_tag(sentence)]
                if own:
                    self._fill(own, passage)
                elif is_first:
                    self._add_between(passage, place, place, opening, f"{closing} ")
                else:
                    self._add_between(passage, place, place, self.space_before(sentence) + opening, closing)
            if own:
                place, is_first = self.end_tag(own).stop, False
        if added:
            self.set_attributes(target, _namespaces(source) | _REVIEW)
        return added

    def _fill(self, element: Element, passage: Passage) -> None:
        start, end = self.tag(element).start("closing"), self.end_tag(element).stop
        self._add_between(passage, start, end, ">", f"</{element.written_name}>")

    def _add_between(self, passage: Passage, start: int, end: int, opening: str, closing: str) -> None:
        def write(passage: Passage, expand: Expand) -> str:
            content = passage.write(passage.translation or passage.text, escaped, expand)
            return opening + (with_unique_ids(content) if self._is_version_2 else content) + closing

        self.add(passage, start, end, write, replaces_source=False)

    def _add_notes(self, unit: Element, passages: list[tuple[str, Passage]], keeps_a_target: bool) -> None:
        """Put the findings after a unit's notes. An earlier run's go, unless they may be about a target that stays."""
        holder = next(iter(_own_children(unit, "notes")), None)
        earlier, kept = _own_children(holder or unit, "note"), []
        for note in earlier:
            if keeps_a_target or not is_our_note(note.all_text()):
                kept.append(note.all_text().strip())
            else:
                self.edit(*self.range_with_space(note), "")
        start, end, space, frame = self._room_for_notes(unit, holder, bool(kept))
        name, author = _prefix(unit) + "note", {"category" if unit.name == "unit" else "from": SYSTEM_NAME}

        def write(*by_segment: Sequence[Finding]) -> str:
            written = ""
            for (about, _), findings in zip(passages, by_segment, strict=True):
                for note in map(escaped, notes_for(findings, kept, about)):
                    written += f"{space}<{name}{written_attributes(author)}>{note}</{name}>"
            return written and frame[0] + written + frame[1]

        self.add_notes([passage for _, passage in passages], start, end, write)

    def _room_for_notes(self, unit: Element, holder: Element | None, keeps_notes: bool) -> _Room:
        """Find where the schema allows new notes. In 2.0 they need a <notes>, which may not be empty."""
        if unit.name == "trans-unit" or (holder and keeps_notes):
            before = _own_children(holder or unit, "source", "seg-source", "target", "note") or unit.children()
            end = self.end_tag(before[-1]).stop
            return _Room(end, end, self.space_before(before[-1]))
        if holder:
            start, end = self.range_with_space(holder)
            opening = self.tag(holder)[0].removesuffix(">").removesuffix("/") + ">"
            return _Room(start, end, "", (self.space_before(holder) + opening, f"</{holder.written_name}>"))
        first = (_own_children(unit, "originalData", "segment", "ignorable") or unit.children())[0]
        start, name = self.range_with_space(first)[0], _prefix(unit) + "notes"
        return _Room(start, start, "", (f"{self.space_before(first)}<{name}>", f"</{name}>"))


def _source_of(segment: Element) -> Element | None:
    return segment.child("seg-source") or segment.child("source")


def _is_filled(segment: Element, source: Element | None, target: Element | None) -> bool:
    return target is not None and not _is_blank(target) and not reading.is_a_copy(segment, source, target)


def _keeps_words(segment: Element) -> bool:
    target = segment.child("target")
    return _is_filled(segment, _source_of(segment), target) and bool(reading.words_of(target).strip())


def _namespaces(source: Element) -> dict[str, str]:
    """Return the declarations on which a source's codes may rely."""
    return {key: value for key, value in source.attributes.items() if key.partition(":")[0] == "xmlns"}


def _prefix(element: Element) -> str:
    return element.written_name.removesuffix(element.name)


def _own_children(element: Element, *names: str) -> list[Element]:
    """Return the children of these names, without those of a tool's own namespace."""
    return [child for child in element.children() if child.name in names and _prefix(child) == _prefix(element)]


def _is_blank(side: Element) -> bool:
    """Whether it holds neither text nor a code."""
    return not side.all_text().strip() and all(inner.name in WRAPPING for inner in side.descendants())


FORMAT = Format(
    endings=(".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    roots=("xliff",),
    parts=reading.parts,
    read=partial(reading.read, reading.pairs_of_words),
    read_as_memory=partial(reading.read, reading.pairs_for_a_memory),
    parse=_Xliff,
    entries=xliff_entries,
    is_bilingual=True,
    is_from_translators=True,
)
