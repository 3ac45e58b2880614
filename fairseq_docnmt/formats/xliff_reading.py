"""XLIFF's units as pairs of texts, for corpora and memories. Each <file> is a document."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Document, Part, Segment
from fairseq_docnmt.formats.inline_codes import closing_tag, opening_tag, standalone_code
from fairseq_docnmt.formats.xml_elements import Element, elements
from fairseq_docnmt.formats.xml_reading import Budget, is_a_break
from fairseq_docnmt.text.passage import Role

UNITS = ("trans-unit", "unit")
HALVES = dict.fromkeys(("bx", "bpt", "sc", "sm"), Role.OPEN) | dict.fromkeys(("ex", "ept", "ec", "em"), Role.CLOSE)
REVIEW_2 = {"state": "translated", "subState": "docnmt:needs-review"}
_CODES = ("x", "ph", "it", "cp", *HALVES)
_NOT_YET_TRANSLATED = ("new", "needs-translation", "initial")
_BLOCK_BYTES = 1 << 20  # expat reads an unfinished tag again with each block.


def _segments(unit: Element) -> list[Element]:
    """Return the elements of a unit that hold a source to translate."""
    if unit.inherited("translate") == "no":
        return []
    return unit.children("segment") if unit.name == "unit" else [unit]


def is_a_copy(segment: Element, source: Element | None, target: Element | None) -> bool:
    """Whether a tool has only copied the source to a target that is still to be translated."""
    if segment.name == "segment":
        state = segment.attributes.get("state", "initial")
    else:
        state = (segment.child("target") or segment).attributes.get("state", "")
    return state in _NOT_YET_TRANSLATED and words_of(source) == words_of(target)


def _is_finished(segment: Element, target: Element) -> bool:
    """Whether nothing marks a target as still to be translated or reviewed."""
    stated = (segment if segment.name == "segment" else target).attributes
    state = stated.get("state", "")
    needs_work = state in _NOT_YET_TRANSLATED or state.startswith("needs-")
    return not needs_work and stated.get("subState") != REVIEW_2["subState"]


def words_of(side: Element | None) -> str:
    """Return the text without its codes. One for a line break or a tab leaves a space."""
    pieces = []
    for part in side.content if side else ():
        if isinstance(part, str):
            pieces.append(part)
        elif part.name not in _CODES:
            pieces.append(words_of(part))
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
        name = name_of_pair(part)
        if asks_to_translate(part) is False or part.name in ("x", "ph", "cp"):
            pieces.append(standalone_code(name, attributes, part.all_text()))
        elif part.name in HALVES:
            pieces.append(opening_tag(name) if HALVES[part.name] is Role.OPEN else closing_tag(name))
        elif part.name in ("g", "pc"):
            pieces += [opening_tag(name), _with_codes(part), closing_tag(name)]
        elif part.name not in _CODES:
            pieces.append(_with_codes(part))
    return "".join(pieces)


def pairs_for_a_memory(segment: Element) -> Iterator[tuple[str, str]]:
    """A target that awaits review may be a machine's, so it counts as empty."""
    whole = segment.child("target")
    is_finished = whole is not None and _is_finished(segment, whole)
    for source, target in _sides(segment):
        if words_of(source).strip():
            yield _with_codes(source), _with_codes(target) if is_finished and words_of(target).strip() else ""


def pairs_of_words(segment: Element) -> Iterator[tuple[str, str]]:
    for source, target in _sides(segment):
        if words_of(source).strip():
            yield words_of(source), "" if is_a_copy(segment, source, target) else words_of(target)


def parts(path: Path) -> list[Part]:
    return list(dict.fromkeys(part for unit in _units(path) for part in _parts(unit)))


def read(pairs_in: Callable[[Element], Iterator[tuple[str, str]]], path: Path, part: Part) -> Iterator[Segment]:
    for unit in _units(path):
        file = next((element for element in unit.lineage() if element.name == "file"), unit)
        document = Document(file.attributes.get("original") or file.attributes.get("id") or "file")
        for segment in _segments(unit):
            for texts in pairs_in(segment):
                yield Segment(texts[part.role != SOURCE] if part in _parts(unit) else "", document)


def _units(path: Path) -> Iterator[Element]:
    budget = Budget(path)
    for element in elements(budget.blocks(_BLOCK_BYTES), str(path), UNITS, None):
        if element.name in UNITS:
            budget.in_unit = 0
            yield element


def _parts(unit: Element) -> tuple[Part, Part]:
    source, target = unit.inherited("source-language", "srcLang"), unit.inherited("target-language", "trgLang")
    return Part(SOURCE, source), Part(REFERENCE, target)


def _sides(segment: Element) -> list[tuple[Element | None, Element | None]]:
    """Return a segment's source and target or, where XLIFF 1.2 marks sentences in both, those of each sentence."""
    target = segment.child("target")
    sources, targets = sentences_in(segment.child("seg-source")), sentences_in(target)
    if sources and (targets or target is None):
        return [(source, targets.get(name)) for name, source in sources.items()]
    return [(segment.child("source"), target)]


def sentences_in(side: Element | None) -> dict[str | None, Element]:
    """Return the sentences that XLIFF 1.2 marks in a source or a target, by their ids."""
    inside = side.descendants() if side else ()
    return {mark.attributes.get("mid"): mark for mark in inside if mark.attributes.get("mtype") == "seg"}


def name_of_pair(code: Element) -> str:
    return next(filter(None, map(code.attributes.get, ("startRef", "rid", "id"))), "")


def asks_to_translate(inline: Element) -> bool | None:
    """Whether an annotation wants its text translated, or None if it does not say."""
    if inline.attributes.get("mtype") == "protected":
        return False
    return {"yes": True, "no": False}.get(inline.attributes.get("translate", ""))
