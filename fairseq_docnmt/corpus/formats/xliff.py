"""XLIFF 1.2 and 2.0. Each <file> is a document."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_docnmt.corpus.formats.markup import local_name, text_of, units
from fairseq_docnmt.corpus.segments import REFERENCE, SOURCE, Document, Part, Segment

_CODES = ("x", "bx", "ex", "ph", "bpt", "ept", "it", "sc", "ec", "cp", "sm", "em")
_NOT_YET_TRANSLATED = ("new", "needs-translation", "initial")


def parts(path: Path) -> list[Part]:
    return list(dict.fromkeys(part for unit in units(path, "trans-unit", "unit") for part in _parts(unit)))


def read(path: Path, part: Part) -> Iterator[Segment]:
    for unit in units(path, "trans-unit", "unit"):
        scopes = (element.get("translate") for element in (unit, *unit.iterancestors()))
        if next(filter(None, scopes), "yes") == "no":
            continue
        file = next(unit.iterancestors("{*}file"), unit)
        document = Document(file.get("original") or file.get("id") or "file")
        for source, target, state in _pairs(unit):
            texts = ["" if side is None else text_of(side, path, _CODES) for side in (source, target)]
            if state in _NOT_YET_TRANSLATED and texts[0] == texts[1]:  # Tools copy the source there.
                texts[1] = ""
            if texts[0].strip():
                yield Segment(texts[part.role != SOURCE] if part in _parts(unit) else "", document)


def _parts(unit: Any) -> tuple[Part, Part]:
    stated = {key: value for element in unit.iterancestors() for key, value in element.attrib.items()}
    source, target = (
        stated.get(old) or stated.get(new)
        for old, new in (("source-language", "srcLang"), ("target-language", "trgLang"))
    )
    return Part(SOURCE, source), Part(REFERENCE, target)


def _pairs(unit: Any) -> Iterator[tuple[Any, Any, str | None]]:
    """Each segment's source, target and state."""
    if local_name(unit) == "unit":
        for segment in unit.findall("{*}segment"):
            yield segment.find("{*}source"), segment.find("{*}target"), segment.get("state")
        return
    target = unit.find("{*}target")
    state = None if target is None else target.get("state")
    sources, targets = (_marked_segments(side) for side in (unit.find("{*}seg-source"), target))
    if sources and (targets or target is None):
        yield from ((source, targets.get(name), state) for name, source in sources.items())
    else:
        yield unit.find("{*}source"), target, state


def _marked_segments(side: Any) -> dict[str, Any]:
    marks = [] if side is None else side.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}
