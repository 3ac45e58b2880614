"""Translation memories. TMX has no documents; where a `tuid` has a colon, what precedes it names one."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from lxml import etree

from fairseq_docnmt.formats.format import REFERENCE, SOURCE, SYSTEM_NAME, Document, Format, Part, Segment
from fairseq_docnmt.formats.inline_codes import closing_tag, opening_tag, standalone_code
from fairseq_docnmt.formats.xml_reading import (
    NOT_IN_XML,
    XML_LANG,
    is_a_break,
    local_name,
    refuse_entity,
    text_of,
    units,
)
from fairseq_docnmt.text.language_names import language_code, same_tag, standard_tag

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


def read(path: Path, part: Part, as_memory: bool = False) -> Iterator[Segment]:
    left_out: Counter[str] = Counter()
    for unit in units(path, "tu"):
        variants, code = _variants(unit), language_code(part.language)
        tags = [tag for tag in variants if language_code(tag) == code]
        wanted = [tag for tag in tags if same_tag(tag, part.language)]
        wanted = wanted or [tag for tag in tags if part.name is None or tag == code]
        left_out.update(tag for tag in tags if tag not in wanted[:1] and (part.name is None or not wanted))
        segment = variants[wanted[0]] if wanted else None
        name, colon, _ = unit.get("tuid", "").rpartition(":")
        document = Document(name) if colon else None
        if segment is None:
            yield Segment("", document)
        elif as_memory:
            yield Segment(_with_codes(segment, path, {}), document, date=_date(segment.getparent(), unit))
        else:
            yield Segment(text_of(segment, path, _FORMATTING_CODES), document)
    if left_out:
        counts = ", ".join(f"{count:,} in {tag}" for tag, count in left_out.most_common())
        logger.warning(f"{path}: as {part.language} is read, these segments are left out: {counts}")


def _with_codes(segment: Any, path: Path, names: dict[str, str]) -> str:
    """`x` pairs a code with that of another language, and `i` an end with its start, whose name `names` keeps."""
    pieces = [segment.text or ""]
    for child in segment:
        refuse_entity(child, segment, path)
        kind, pair = local_name(child), child.get("i", "")
        if kind == "bpt":
            names[pair] = child.get("x", pair)
            pieces.append(opening_tag(names[pair]))
        elif kind == "ept":
            pieces.append(closing_tag(names.get(pair, pair)))
        elif kind == "ph":
            pieces.append(standalone_code(child.get("x", ""), child.attrib, "".join(child.itertext())))
        elif kind not in _FORMATTING_CODES:
            pieces.append(_with_codes(child, path, names))
        elif is_a_break(child.attrib, "".join(child.itertext())):
            pieces.append(" ")
        pieces.append(child.tail or "")
    return "".join(pieces)


def _date(variant: Any, unit: Any) -> int:
    stated = (element.get(key, "") for key in ("changedate", "creationdate") for element in (variant, unit))
    return max(int(re.sub("[^0-9]", "", date)[:14].ljust(14, "0")) if date else 0 for date in stated)


def _variants(unit: Any) -> dict[str, Any]:
    return {(tuv.get(XML_LANG) or tuv.get("lang") or "").lower(): tuv.find("{*}seg") for tuv in unit.iter("{*}tuv")}


def write_pairs(pairs: Iterable[tuple[str, str, str]], languages: tuple[str, str], file: IO[bytes]) -> None:
    """Write TMX 1.4 from the document, source and translation of each pair. Each `tuid` names its document."""
    tags = [standard_tag(language) for language in languages]
    tool = {"creationtool": SYSTEM_NAME, "creationtoolversion": "1", "o-tmf": SYSTEM_NAME, "adminlang": "en"}
    with etree.xmlfile(file, encoding="UTF-8") as xml:
        xml.write_declaration()
        with xml.element("tmx", version="1.4"):
            header = etree.Element("header", tool, segtype="sentence", srclang=tags[0], datatype="plaintext")
            xml.write("\n", header, "\n")
            with xml.element("body"):
                xml.write("\n")
                for number, (document, *texts) in enumerate(pairs, 1):
                    unit = etree.Element("tu", tuid=f"{NOT_IN_XML.sub('', document)}:{number}")
                    for tag, text in zip(tags, texts, strict=True):
                        variant = etree.SubElement(unit, "tuv", {XML_LANG: tag})
                        etree.SubElement(variant, "seg").text = NOT_IN_XML.sub("", text)
                    xml.write(unit, pretty_print=True)
    file.write(b"\n")


FORMAT = Format(
    endings=(".tmx",),
    roots=("tmx",),
    parts=parts,
    read=read,
    read_as_memory=partial(read, as_memory=True),
    is_bilingual=True,
    is_from_translators=True,
)
