"""Translation memories. TMX has no documents; where a `tuid` has a colon, what precedes it names one."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq_docnmt.corpus.formats.markup import text_of, units
from fairseq_docnmt.corpus.segments import REFERENCE, SOURCE, Document, Part, Segment

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_CODES = ("bpt", "ept", "it", "ph", "ut")
_UNITS_THAT_NAME_THE_LANGUAGES = 10_000


def parts(path: Path) -> list[Part]:
    languages: dict[str, None] = {}
    declared = None
    for unit in islice(units(path, "tu"), _UNITS_THAT_NAME_THE_LANGUAGES):
        header = unit.getroottree().find("{*}header")
        declared = declared or (None if header is None else header.get("srclang", "").lower())
        languages.update(dict.fromkeys(_variants(unit)))
    ordered = sorted(languages, key=lambda language: language != declared)
    return [Part(REFERENCE if index else SOURCE, language, language) for index, language in enumerate(ordered)]


def read(path: Path, part: Part) -> Iterator[Segment]:
    for unit in units(path, "tu"):
        segment = _variants(unit).get(part.name or "")
        name, colon, _ = unit.get("tuid", "").rpartition(":")
        text = "" if segment is None else text_of(segment, path, _FORMATTING_CODES)
        yield Segment(text, Document(name) if colon else None)


def _variants(unit: Any) -> dict[str, Any]:
    return {(tuv.get(_XML_LANG) or tuv.get("lang") or "").lower(): tuv.find("{*}seg") for tuv in unit.iter("{*}tuv")}
