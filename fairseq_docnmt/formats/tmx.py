"""Translation memories. TMX has no documents; where a `tuid` has a colon, what precedes it names one."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Document, Format, Part, Segment
from fairseq_docnmt.formats.xml_reading import XML_LANG, text_of, units
from fairseq_docnmt.text.language_names import language_code, same_tag

logger = logging.getLogger(__name__)

_FORMATTING_CODES = ("bpt", "ept", "it", "ph", "ut")
_UNITS_THAT_NAME_THE_LANGUAGES = 10_000


def parts(path: Path) -> list[Part]:
    languages: dict[str, None] = {}
    declared = None
    for unit in islice(units(path, "tu"), _UNITS_THAT_NAME_THE_LANGUAGES):
        header = unit.getroottree().find("{*}header")
        declared = declared or (None if header is None else header.get("srclang", "").lower())
        languages.update(dict.fromkeys(_variants(unit)))
    ordered = sorted(languages, key=lambda tag: (tag != declared, language_code(tag) != language_code(declared)))
    return [Part(REFERENCE if index else SOURCE, language, language) for index, language in enumerate(ordered)]


def every_variety(part: Part) -> Part:
    """Return the part that takes `en`, `en-US` and `en-GB` alike."""
    return Part(part.role, language_code(part.language))


def read(path: Path, part: Part) -> Iterator[Segment]:
    left_out: Counter[str] = Counter()
    for unit in units(path, "tu"):
        variants, code = _variants(unit), language_code(part.language)
        tags = [tag for tag in variants if language_code(tag) == code]
        wanted = [tag for tag in tags if same_tag(tag, part.language)]
        wanted = wanted or [tag for tag in tags if part.name is None or tag == code]
        left_out.update(tag for tag in tags if tag not in wanted[:1] and (part.name is None or not wanted))
        segment = variants[wanted[0]] if wanted else None
        name, colon, _ = unit.get("tuid", "").rpartition(":")
        text = "" if segment is None else text_of(segment, path, _FORMATTING_CODES)
        yield Segment(text, Document(name) if colon else None)
    if left_out:
        counts = ", ".join(f"{count:,} in {tag}" for tag, count in left_out.most_common())
        logger.warning(f"{path}: as {part.language} is read, these segments are left out: {counts}")


def _variants(unit: Any) -> dict[str, Any]:
    return {(tuv.get(XML_LANG) or tuv.get("lang") or "").lower(): tuv.find("{*}seg") for tuv in unit.iter("{*}tuv")}


FORMAT = Format(endings=(".tmx",), roots=("tmx",), parts=parts, read=read, is_bilingual=True, is_from_translators=True)
