"""Termbases in TBX 2 and 3. An entry is one concept, with any number of terms in each of its languages."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Format, Part, Segment
from fairseq_docnmt.formats.xml_reading import XML_LANG, local_name, text_of, units
from fairseq_docnmt.text.language_names import closest_codes, same_language, varieties_agree
from fairseq_docnmt.text.lines import normalize

_ENTRIES = ("termEntry", "conceptEntry")
_LANGUAGES = ("{*}langSet", "{*}langSec")
_FORMATTING_CODES = ("bpt", "ept", "ph", "sc", "ec")
_STATUS_FIELDS = ("administrativestatus", "normativeauthorization", "usagestatus", "termstatus", "status")
_BANNED = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden", "rejected", "donotuse")


class _Status(IntEnum):
    PREFERRED = 0
    UNSTATED = 1
    ADMITTED = 2
    BANNED = 3


_Entry = dict[str, dict[str, _Status]]
"""By language tag, each term with its status."""


def parts(path: Path) -> list[Part]:
    """Return one part for each language tag. The source is the root's language, or else the first."""
    tags: dict[str, None] = {}
    declared = None
    for entry in units(path, *_ENTRIES):
        declared = entry.getroottree().getroot().get(XML_LANG)
        for section in entry.iter(*_LANGUAGES):
            tags[_tag_of(section, path)] = None
    ordered = sorted(tags, key=lambda tag: not same_language(tag, declared))
    return [Part(REFERENCE if index else SOURCE, tag) for index, tag in enumerate(ordered)]


def read(path: Path, part: Part) -> Iterator[Segment]:
    """Yield each entry's best term in one language, or a blank."""
    for entry in _entries(path):
        yield Segment(next(iter(_allowed_terms(entry, part)), ""))


def pairs(path: Path, source: Part, target: Part) -> Iterator[tuple[str, str]]:
    """Yield each source term with each target that its entry allows, the preferred one first."""
    if varieties_agree(source.language or "", target.language or ""):
        raise UserError(f"{path} would be read from {source.language} into {target.language}. Name both languages.")
    tags: dict[str, None] = {}
    is_empty = True
    for entry in _entries(path):
        tags.update(dict.fromkeys(entry))
        for pair in product(_all_terms(entry, source), _allowed_terms(entry, target)):
            is_empty = False
            yield pair
    if is_empty:
        wanted = f"a term in {source.language} and an allowed one in {target.language}"
        raise UserError(f"{path} has no entry with {wanted}. Check its languages: {', '.join(tags)}.")


def _all_terms(entry: _Entry, part: Part) -> list[str]:
    """Return a language's terms, of any region and status: a text to translate may hold them all."""
    found: dict[str, _Status] = {}
    for tag, terms in entry.items():
        if same_language(tag, part.language):
            found |= terms
    return list(found)


def _allowed_terms(entry: _Entry, part: Part) -> list[str]:
    """Return the terms that may be written, best first. On each term, the closest variety has the last word."""
    statuses: dict[str, _Status] = {}
    for tag in _closest_first(part.language or "", tuple(entry)):
        for term in sorted(entry[tag], key=entry[tag].__getitem__):
            statuses.setdefault(term, entry[tag][term])
    return [term for term, status in statuses.items() if status is not _Status.BANNED]


@lru_cache(maxsize=4096)
def _closest_first(language: str, tags: Sequence[str]) -> list[str]:
    """Order the tags that can stand for a language, and drop those for another script or country."""
    ordered: list[str] = []
    while closest := closest_codes(language, [tag for tag in tags if tag not in ordered]):
        ordered += closest
    return ordered


def _entries(path: Path) -> Iterator[_Entry]:
    for element in units(path, *_ENTRIES):
        entry: _Entry = defaultdict(dict)
        for section in element.iter(*_LANGUAGES):
            for term in section.iter("{*}term"):
                if text := normalize(text_of(term, path, _FORMATTING_CODES)):
                    entry[_tag_of(section, path)].setdefault(text, _status_of(term))
        yield entry


def _tag_of(section: Any, path: Path) -> str:
    tag = (section.get(XML_LANG) or section.get("lang") or "").strip()
    if not tag:
        raise UserError(f"{path}, line {section.sourceline}: these terms name no language. Add xml:lang.")
    return tag


def _status_of(term: Any) -> _Status:
    group = term.getparent()
    if local_name(group) == "termgrp":
        group = group.getparent()
    stated = []
    for field in group.iter("{*}*"):
        # A field is named by its `type` or, in TBX 3's other style, by its tag.
        if _letters(field.get("type") or local_name(field)) in _STATUS_FIELDS:
            stated.append(_letters(field.text or ""))
    if any(value.startswith(_BANNED) for value in stated):
        return _Status.BANNED
    if any(value.startswith("preferred") for value in stated):
        return _Status.PREFERRED
    if any(value.startswith("admitted") for value in stated):
        return _Status.ADMITTED
    return _Status.UNSTATED


def _letters(text: str) -> str:
    """Reduce `notRecommended` and `Not recommended` to one spelling."""
    return re.sub("[^a-z]", "", text.lower())


FORMAT = Format(
    endings=(".tbx",), roots=("martif", "tbx"), parts=parts, read=read, pairs=pairs, is_from_translators=True
)
