"""XLIFF 1.2 and 2.0. Each <file> is a document, and each source without a translation gains a target to review."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText, character_places
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, SYSTEM_NAME, Document, Format, Part, Segment
from fairseq_docnmt.formats.html import declares_other_encoding, in_ascii
from fairseq_docnmt.formats.inline_codes import closing_tag, opening_tag, standalone_code
from fairseq_docnmt.formats.notes import is_our_note, notes_for
from fairseq_docnmt.formats.xml_elements import Element, elements
from fairseq_docnmt.formats.xml_reading import NOT_IN_XML, Budget, is_a_break
from fairseq_docnmt.text.passage import Expand, Passage, PassageBuilder, Role

_START_TAG = re.compile(r"""<[^\s/>]+(?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*(?P<closing>\s*/?>)""")
_BLOCK_BYTES = 1 << 20  # expat reads an unfinished tag again with each block.
_UNITS = ("trans-unit", "unit")
_WRAPPING = ("g", "pc", "mrk")
_HALVES = dict.fromkeys(("bx", "bpt", "sc", "sm"), Role.OPEN) | dict.fromkeys(("ex", "ept", "ec", "em"), Role.CLOSE)
_CODES = ("x", "ph", "it", "cp", *_HALVES)
_BREAKS = ("lb", "pb", "cb", "x-lb", "x-br", "x-tab", "xlf:lb", "xlf:pb")
_NOT_YET_TRANSLATED = ("new", "needs-translation", "initial")
_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_REVIEW_2 = {"state": "translated", "subState": "docnmt:needs-review"}


def _segments(unit: Element) -> list[Element]:
    """Return the elements of a unit that hold a source to translate."""
    if unit.inherited("translate") == "no":
        return []
    return unit.children("segment") if unit.name == "unit" else [unit]


def _is_a_copy(segment: Element, source: Element | None, target: Element | None) -> bool:
    """Whether a tool has only copied the source to a target that is still to be translated."""
    stated = segment if segment.name == "segment" else segment.child("target") or segment
    return stated.attributes.get("state") in _NOT_YET_TRANSLATED and _words(source) == _words(target)


def _is_finished(segment: Element, target: Element) -> bool:
    """Whether nothing marks a target as still to be translated or reviewed."""
    stated = (segment if segment.name == "segment" else target).attributes
    state = stated.get("state", "")
    needs_work = state in _NOT_YET_TRANSLATED or state.startswith("needs-")
    return not needs_work and stated.get("subState") != _REVIEW_2["subState"]


def _words(side: Element | None) -> str:
    """Return the text without its codes. One for a line break or a tab leaves a space."""
    pieces = []
    for part in side.content if side else ():
        if isinstance(part, str):
            pieces.append(part)
        elif part.name not in _CODES:
            pieces.append(_words(part))
        elif is_a_break(part.attributes, part.all_text()):
            pieces.append(" ")
    return "".join(pieces)


def _with_codes(side: Element | None) -> str:
    """Return the text with its codes, as a memory keeps them."""
    pieces = []
    for part in side.content if side else ():
        if isinstance(part, str):
            pieces.append(part)
            continue
        attributes = part.attributes
        name = next(filter(None, map(attributes.get, ("startRef", "rid", "id"))), "")
        is_kept = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
        if is_kept or part.name in ("x", "ph", "cp"):
            pieces.append(standalone_code(name, attributes, part.all_text()))
        elif part.name in _HALVES:
            pieces.append(opening_tag(name) if _HALVES[part.name] is Role.OPEN else closing_tag(name))
        elif part.name in ("g", "pc"):
            pieces += [opening_tag(name), _with_codes(part), closing_tag(name)]
        elif part.name not in _CODES:
            pieces.append(_with_codes(part))
    return "".join(pieces)


def _pairs_for_a_memory(segment: Element) -> Iterator[tuple[str, str]]:
    """A target that awaits review may be a machine's, so it counts as empty."""
    whole = segment.child("target")
    is_finished = whole is not None and _is_finished(segment, whole)
    for source, target in _sides(segment):
        if _words(source).strip():
            yield _with_codes(source), _with_codes(target) if is_finished and _words(target).strip() else ""


def _pairs_of_words(segment: Element) -> Iterator[tuple[str, str]]:
    for source, target in _sides(segment):
        if _words(source).strip():
            yield _words(source), "" if _is_a_copy(segment, source, target) else _words(target)


def parts(path: Path) -> list[Part]:
    return list(dict.fromkeys(part for unit in _units(path) for part in _parts(unit)))


def _read(pairs_in: Callable[[Element], Iterator[tuple[str, str]]], path: Path, part: Part) -> Iterator[Segment]:
    for unit in _units(path):
        file = next((element for element in unit.lineage() if element.name == "file"), unit)
        document = Document(file.attributes.get("original") or file.attributes.get("id") or "file")
        for segment in _segments(unit):
            for texts in pairs_in(segment):
                yield Segment(texts[part.role != SOURCE] if part in _parts(unit) else "", document)


def _units(path: Path) -> Iterator[Element]:
    budget = Budget(path)
    for element in elements(budget.blocks(_BLOCK_BYTES), str(path), _UNITS, None):
        if element.name in _UNITS:
            budget.in_unit = 0
            yield element


def _parts(unit: Element) -> tuple[Part, Part]:
    source, target = unit.inherited("source-language", "srcLang"), unit.inherited("target-language", "trgLang")
    return Part(SOURCE, source), Part(REFERENCE, target)


def _sides(segment: Element) -> list[tuple[Element | None, Element | None]]:
    """Return a segment's source and target or, where XLIFF 1.2 marks sentences in both, those of each sentence."""

    def sentences(side: Element | None) -> dict[str | None, Element]:
        inside = side.descendants() if side else ()
        return {mark.attributes.get("mid"): mark for mark in inside if mark.attributes.get("mtype") == "seg"}

    target = segment.child("target")
    sources, targets = sentences(segment.child("seg-source")), sentences(target)
    if sources and (targets or target is None):
        return [(source, targets.get(name)) for name, source in sources.items()]
    return [(segment.child("source"), target)]


class _Room(NamedTuple):
    """The range that new notes take, the space before each, and the tags around them all."""

    start: int
    end: int
    space: str
    frame: tuple[str, str] = ("", "")


class _Xliff(EditedText):
    def __init__(self, content: bytes, name: str, languages: tuple[str, str]) -> None:
        super().__init__(content, name, languages)
        self._place_of, self._needs_ascii = character_places(self.text), declares_other_encoding(self.text)
        *inner, root = elements([self.text.encode()], name, _UNITS, "utf-8")
        if root.name != "xliff":
            raise self.error(self._tag(root).start(), f"the root is <{root.name}>, not <xliff>.")
        self._is_version_2 = root.attributes.get("version", "").startswith("2")
        key = "trgLang" if self._is_version_2 else "target-language"
        files = [element for element in inner if element.name == "file" and element.parent is root]
        for element in [root] if self._is_version_2 else files:
            self.require_target_language(element.attributes.get(key), self._tag(element).start())
            if not element.attributes.get(key):
                self._set(element, {key: self.target_tag})
        for unit in inner:
            if unit.name in _UNITS:
                self._add_unit(unit)

    def _add_unit(self, unit: Element) -> None:
        segments, keeps_a_target = _segments(unit), False
        passages: dict[str, Passage] = {}
        for number, segment in enumerate(segments, 1):
            target = segment.child("target")
            if passage := self._add_segment(segment):
                passages[f"segment {number}: " if segments[1:] else ""] = passage
            elif target and _words(target).strip():
                keeps_a_target = True
                self.finished_pairs += filter(all, _pairs_for_a_memory(segment))
        if passages:
            self._add_notes(unit, passages, keeps_a_target)

    def _add_segment(self, segment: Element) -> Passage | None:
        source, target = segment.child("seg-source") or segment.child("source"), segment.child("target")
        if source is None:
            raise self.error(self._tag(segment).start(), f"<{segment.name}> has no <source>.")
        if _is_blank(source) or (target and not _is_blank(target) and not _is_a_copy(segment, source, target)):
            return None
        builder = PassageBuilder(self.line_at(self._tag(source).start()))
        self._gather(source, builder)
        attributes = {} if self._is_version_2 else _REVIEW
        if self._is_version_2:
            self._set(segment, _REVIEW_2)
        if target is None:
            name = _prefix(source) + "target"
            spacing = {key: value for key, value in source.attributes.items() if key == "xml:space"}
            opening = self._space_before(source) + f"<{name}{_written(spacing | attributes)}>"
            start = end = self._end_tag(source).stop
        else:
            self._set(target, attributes)
            name, opening = target.written_name, ">"
            start, end = self._tag(target).start("closing"), self._end_tag(target).stop

        def write(passage: Passage, expand: Expand) -> str:
            content = passage.write(passage.translation or passage.text, _escaped, expand)
            return f"{opening}{in_ascii(content) if self._needs_ascii else content}</{name}>"

        passage = builder.build()
        self.add(passage, start, end, write, replaces_source=False)
        return passage

    def _add_notes(self, unit: Element, passages: dict[str, Passage], keeps_a_target: bool) -> None:
        """Put the findings after a unit's notes. An earlier run's go, unless they may be about a target that stays."""
        holder = next(iter(_own_children(unit, "notes")), None)
        earlier, kept = _own_children(holder or unit, "note"), []
        for note in earlier:
            if keeps_a_target or not is_our_note(note.all_text()):
                kept.append(note.all_text().strip())
            else:
                self.edit(*self._range_with_space(note), "")
        start, end, space, frame = self._room_for_notes(unit, holder, bool(kept))
        name, author = _prefix(unit) + "note", {"category" if unit.name == "unit" else "from": SYSTEM_NAME}

        def write(*by_segment: Sequence[Finding]) -> str:
            written = ""
            for about, findings in zip(passages, by_segment, strict=True):
                for note in map(_escaped, notes_for(findings, kept, about)):
                    written += (
                        f"{space}<{name}{_written(author)}>{in_ascii(note) if self._needs_ascii else note}</{name}>"
                    )
            return written and frame[0] + written + frame[1]

        self.add_notes(list(passages.values()), start, end, write)

    def _room_for_notes(self, unit: Element, holder: Element | None, keeps_notes: bool) -> _Room:
        """Find where the schema allows new notes. In 2.0 they need a <notes>, which may not be empty."""
        if unit.name == "trans-unit" or (holder and keeps_notes):
            before = _own_children(holder or unit, "source", "seg-source", "target", "note") or unit.children()
            end = self._end_tag(before[-1]).stop
            return _Room(end, end, self._space_before(before[-1]))
        if holder:
            start, end = self._range_with_space(holder)
            opening = self._tag(holder)[0].removesuffix(">").removesuffix("/") + ">"
            return _Room(start, end, "", (self._space_before(holder) + opening, f"</{holder.written_name}>"))
        first = (_own_children(unit, "originalData", "segment", "ignorable") or unit.children())[0]
        start, name = self._range_with_space(first)[0], _prefix(unit) + "notes"
        return _Room(start, start, "", (f"{self._space_before(first)}<{name}>", f"</{name}>"))

    def _gather(self, element: Element, builder: PassageBuilder) -> None:
        for part in element.content:
            if isinstance(part, str):
                for piece in re.split("([<>&\r\n\t])", part):
                    if piece in ("\n", "\t", "\r"):
                        builder.add(Role.SPACE, self.newline if piece == "\n" else _escaped(piece))
                    else:
                        builder.add_text(piece, _escaped(piece))
                continue
            attributes, whole = part.attributes, slice(self._tag(part).start(), self._end_tag(part).stop)
            is_kept = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
            if part.name in _WRAPPING and part.content and not is_kept:
                is_segment = attributes.get("mtype") == "seg"
                builder.add(Role.BREAK if is_segment else Role.OPEN, slice(*self._tag(part).span()), name=part.name)
                self._gather(part, builder)
                builder.add(Role.BREAK if is_segment else Role.CLOSE, self._end_tag(part), name=part.name)
            elif part.name in _HALVES:
                key = next(filter(None, map(attributes.get, ("startRef", "rid", "id"))), "")
                builder.add(_HALVES[part.name], whole, name=f"#{key}")
            elif part.name == "it" or (attributes.get("ctype") or attributes.get("subType")) in _BREAKS:
                builder.add(Role.BREAK, whole)
            else:
                builder.add(Role.WORD, whole, name=f"<{part.name} id={attributes.get('id', '')}>")

    def _set(self, element: Element, attributes: dict[str, str]) -> None:
        """Give a start tag these attributes. Its others stay as they are written."""
        start, end = self._tag(element).start(), self._tag(element).start("closing")
        missing = dict(attributes)

        def changed(found: re.Match[str]) -> str:
            return _written({found[1]: missing.pop(found[1])}) if found[1] in missing else found[0]

        tag = re.sub(r"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""", changed, self.text[start:end])
        self.edit(start, end, tag + _written(missing))

    def _space_before(self, element: Element) -> str:
        start = self._tag(element).start()
        before = self.text[max(0, start - 200) : start]
        return before[len(before.rstrip()) :]

    def _range_with_space(self, element: Element) -> tuple[int, int]:
        return self._tag(element).start() - len(self._space_before(element)), self._end_tag(element).stop

    def _tag(self, element: Element) -> re.Match[str]:
        tag = _START_TAG.match(self.text, self._place_of(element.start))
        assert tag, "expat has read this tag"
        return tag

    def _end_tag(self, element: Element) -> slice:
        tag, start = self._tag(element), self._place_of(element.close)
        if tag[0].endswith("/>"):
            return slice(tag.end(), tag.end())
        return slice(start, self.text.index(">", start) + 1)


def _prefix(element: Element) -> str:
    return element.written_name.removesuffix(element.name)


def _own_children(element: Element, *names: str) -> list[Element]:
    """Return the children of these names, without those of a tool's own namespace."""
    return [child for child in element.children() if child.name in names and _prefix(child) == _prefix(element)]


def _is_blank(side: Element) -> bool:
    """Whether it holds neither text nor a code."""
    return not side.all_text().strip() and all(inner.name in _WRAPPING for inner in side.descendants())


def _escaped(text: str) -> str:
    return escape(NOT_IN_XML.sub("", text), {"\r": "&#13;"})


def _written(attributes: dict[str, str]) -> str:
    return "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())


FORMAT = Format(
    endings=(".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    roots=("xliff",),
    parts=parts,
    read=partial(_read, _pairs_of_words),
    read_as_memory=partial(_read, _pairs_for_a_memory),
    parse=_Xliff,
    is_bilingual=True,
    is_from_translators=True,
)
