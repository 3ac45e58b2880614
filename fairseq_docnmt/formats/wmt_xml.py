"""WMT's XML since 2021: each <doc> holds a <src>, and any number of <ref> and <hyp>."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from fairseq_docnmt.formats.format import HYPOTHESIS, REFERENCE, SOURCE, SYSTEM_NAME, Document, Format, Part, Segment
from fairseq_docnmt.formats.xml_reading import local_name, set_text, text_of, units, whole_tree, write_tree

_ROLES = {"src": SOURCE, "ref": REFERENCE, "hyp": HYPOTHESIS}


def parts(path: Path) -> list[Part]:
    return list(dict.fromkeys(part for document in units(path, "doc") for part in _texts(document)))


def read(path: Path, part: Part) -> Iterator[Segment]:
    """Yield one segment for each of the source's. One that `part` lacks, as in a test suite, is blank."""
    for number, element in enumerate(units(path, "doc"), 1):
        texts, document = _texts(element), Document(element.get("id"), number)
        own = _segments(texts.get(part))
        source = next((_segments(text) for other, text in texts.items() if other.role == SOURCE), own)
        ids, source_ids = ([segment.get("id", "") for segment in side] for side in (own, source))
        is_shuffled = ids != source_ids and sorted(ids) == sorted(set(source_ids))
        if len(own) == len(source) and not is_shuffled:
            yield from (Segment(text_of(segment, path), document) for segment in own)
        else:
            by_id = {segment.get("id"): text_of(segment, path) for segment in own}
            yield from (Segment(by_id.get(segment.get("id"), ""), document) for segment in source)


def write(path: Path, part: Part, translations: Iterator[str], language: str, output: IO[str]) -> None:
    """Write WMT's form for a submission: the source, and our output in place of any others."""
    root = whole_tree(path)
    for document in list(root.iter("{*}doc")):
        texts = _texts(document)
        source = next((text for other, text in texts.items() if other.role == SOURCE), texts.get(part))
        if source is None:
            continue
        hypothesis = copy.deepcopy(source)
        hypothesis.tag = "hyp"
        hypothesis.attrib.clear()
        hypothesis.attrib.update({"system": SYSTEM_NAME, "lang": language})
        for segment in _segments(hypothesis):
            set_text(segment, next(translations))
        for other in [text for text in texts.values() if text is not source]:
            document.remove(other)
        source.addnext(hypothesis)
    write_tree(root, output)


def _texts(document: Any) -> dict[Part, Any]:
    texts = {}
    for child in document:
        if role := _ROLES.get(local_name(child)):
            name = None if role == SOURCE else child.get("translator") or child.get("system")
            texts[Part(role, child.get("lang") or child.get("language"), name)] = child
    return texts


def _segments(text: Any) -> list[Any]:
    return [] if text is None else list(text.iter("{*}seg"))


FORMAT = Format(roots=("dataset",), parts=parts, read=read, write=write)
