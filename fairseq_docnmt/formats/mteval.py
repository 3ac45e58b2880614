"""The XML of IWSLT and NIST test sets: <mteval>, with a <srcset>, <refset> or <tstset> of <doc> and <seg>."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from fairseq_docnmt.formats.format import HYPOTHESIS, REFERENCE, SOURCE, SYSTEM_NAME, Document, Format, Part, Segment
from fairseq_docnmt.formats.xml_reading import local_name, set_text, text_of, units, whole_tree, write_tree

SETS = {"srcset": SOURCE, "refset": REFERENCE, "tstset": HYPOTHESIS}


def part_of(set_name: str, test_set: Mapping[str, str], document: Mapping[str, str]) -> Part:
    role = SETS.get(set_name)
    if role == SOURCE:
        return Part(role, test_set.get("srclang"))
    return Part(role, test_set.get("trglang"), test_set.get("refid") or document.get("sysid") or test_set.get("sysid"))


def translated_set(test_set: Mapping[str, str], part: Part, language: str) -> dict[str, str]:
    kept = {key: value for key, value in test_set.items() if key != "refid"}
    return {**kept, "srclang": part.language or kept.get("srclang", "any"), "trglang": language, "sysid": SYSTEM_NAME}


def parts(path: Path) -> list[Part]:
    return list(dict.fromkeys(map(_part, units(path, "doc"))))


def read(path: Path, part: Part) -> Iterator[Segment]:
    for number, element in enumerate((doc for doc in units(path, "doc") if _part(doc) == part), 1):
        document = Document(element.get("docid"), number)
        yield from (Segment(text_of(segment, path), document) for segment in element.iter("{*}seg"))


def write(path: Path, part: Part, translations: Iterator[str], language: str, output: IO[str]) -> None:
    root = whole_tree(path)
    for document in [doc for doc in root.iter("{*}doc") if _part(doc) != part]:
        document.getparent().remove(document)
    for segment in list(root.iter("{*}seg")):
        set_text(segment, next(translations))
    for test_set in [element for element in root.iter() if local_name(element) in SETS]:
        attributes = translated_set(test_set.attrib, part, language)
        test_set.tag = "tstset"
        test_set.attrib.clear()
        test_set.attrib.update(attributes)
        if len(test_set) == 0:
            root.remove(test_set)
    write_tree(root, output)


def _part(document: Any) -> Part:
    test_set = document.getparent()
    return Part() if test_set is None else part_of(local_name(test_set), test_set.attrib, document.attrib)


FORMAT = Format(roots=("mteval", *SETS), parts=parts, read=read, write=write)
