"""WMT's JSON lines. A record is a document or a piece of one, and each non-blank line of its text is a segment."""

import codecs
import json
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import HYPOTHESIS, REFERENCE, SOURCE, Document, Format, Part, Segment
from fairseq_docnmt.text.language_names import is_known_language, pair_in
from fairseq_docnmt.text.lines import is_stream, open_binary, plain_name, read_raw_lines, stream_of

logger = logging.getLogger(__name__)

_FIELDS = {
    SOURCE: ("src_text", "source", "src", "text"),
    REFERENCE: ("reference", "ref", "target", "tgt_text", "tgt"),
    HYPOTHESIS: ("hypothesis", "hyp", "prediction", "mt"),
}
_ID_FIELDS = ("doc_id", "docid", "document_id")
_RECORDS_THAT_NAME_THE_PARTS = 1000
_LONGEST_FIRST_RECORD = 1_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_record(line: str, path: str | Path, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}, line {number}: not JSON ({error}). Each line must be one whole record.") from None
    if not isinstance(record, dict) or _SURROGATE.search(json.dumps(record, ensure_ascii=False)):
        raise UserError(f"{path}, line {number}: not a JSON object of valid text. Each line must be one record.")
    return record


def records(path: str | Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_raw_lines(path), 1):
        if line.strip():
            yield number, parse_record(line, path, number)


def is_test_set(path: str | Path) -> bool:
    """Whether a file's first line is a whole record of a test set, and not the start of one JSON document."""
    if is_stream(path):
        start = stream_of(path).peek()
    elif Path(path).is_file():
        with open_binary(path) as file:
            start = file.read(_LONGEST_FIRST_RECORD)
    else:
        return False
    first, _, others = start.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    if not re.match(_START, first[:4096], re.IGNORECASE):
        return False
    try:
        record = json.loads(first)
    except (ValueError, RecursionError):
        return not others  # The record may be longer than what was read.
    return bool(others.strip()) or any(field in record for field in _FIELDS[SOURCE] + _FIELDS[HYPOTHESIS])


def document_id(record: dict[str, Any]) -> str | None:
    return next((str(record[field]) for field in _ID_FIELDS if record.get(field) is not None), None)


def parts(path: Path) -> list[Part]:
    """Return the texts that any of the first records has, in the languages of the first."""
    found = [_texts(record, path) for _, record in islice(records(path), _RECORDS_THAT_NAME_THE_PARTS)]
    languages = {part.language for first in found[:1] for part in first}
    present = (part for texts in found for part, text in texts.items() if text is not None)
    return [part for part in dict.fromkeys(present) if part.language in languages]


def read(path: Path, part: Part) -> Iterator[Segment]:
    for number, record, lines in _lines(path, part):
        name, segments = document_id(record), [line for line in lines if line.strip()]
        # Without an id, a record of several lines is a document, and one of a single line is only a sentence.
        document = Document(name) if name else Document(None, number) if len(segments) > 1 else None
        yield from (Segment(segment, document, number) for segment in segments or [""])


def record_by_record(readers: Sequence[Iterator[Segment]], path: Path) -> Iterator[Sequence[Segment]]:
    """Yield texts of the same records side by side. A record whose texts differ in their lines is one segment."""
    joined = 0
    by_record = [(list(segments) for _, segments in groupby(reader, lambda s: s.record)) for reader in readers]
    for texts in zip(*by_record, strict=True):
        if len(set(map(len, texts))) > 1:
            joined += 1
            document = texts[0][0].document
            texts = tuple([Segment(" ".join(segment.text for segment in text), document)] for text in texts)
        yield from zip(*texts, strict=True)
    if joined:
        logger.warning(f"{path}: in {joined:,} records the texts differ in their lines, so each is one segment")


def write(path: Path, part: Part, translations: Iterator[str], language: str, output: IO[str]) -> None:
    """Write each record with a `hypothesis` that has its source's line breaks."""
    for _, record, lines in _lines(path, part):
        is_blank = not any(map(str.strip, lines))
        text = next(translations) if is_blank else "\n".join(line.strip() and next(translations) for line in lines)
        output.write(json.dumps({**record, "hypothesis": text}, ensure_ascii=False) + "\n")


def _lines(path: Path, part: Part) -> Iterator[tuple[int, dict[str, Any], list[str]]]:
    nulls = 0
    for number, record in records(path):
        texts = _texts(record, path)
        if part not in texts:
            raise UserError(
                f"{path}, line {number}: no {part.name} in {part.language or 'the same language'}, as other records "
                "have. Keep the records of one language pair, for example with jq."
            )
        nulls += texts[part] is None
        yield number, record, (texts[part] or "").split("\n")
    if nulls:
        logger.warning(f"{path}: {part.name} is null in {nulls:,} records, which count as blank")


def _texts(record: dict[str, Any], path: Path) -> dict[Part, str | None]:
    in_id, is_wmt_id, _ = (document_id(record) or "").partition("_#_")
    named = pair_in(str(record.get("lp") or (in_id if is_wmt_id else "")))
    named = named if all(named) else pair_in(plain_name(path))
    source = str(record.get("src_lang") or named[0] or "") or None
    target = str(record.get("tgt_lang") or named[1] or "") or None
    texts = {}
    for role, fields in _FIELDS.items():
        for field in filter(record.__contains__, fields):
            texts[Part(role, source if role == SOURCE else target, field)] = record[field]
    for name, reference in record["refs"].items() if isinstance(record.get("refs"), dict) else ():
        texts[Part(REFERENCE, target, name)] = reference.get("ref") if isinstance(reference, dict) else reference
    by_language = record["translation"] if isinstance(record.get("translation"), dict) else record
    texts |= {Part(None, key, key): text for key, text in by_language.items() if key != "id" and is_known_language(key)}
    return {part: text for part, text in texts.items() if isinstance(text, str | None)}


_START = rb'\{\s*"[^\n]*\b(doc_?id|document_id|src_text|hypothesis)"\s*:|\{\s*"(doc_?id|src_text|hypothesis)"'
FORMAT = Format(endings=(".jsonl",), start=_START, parts=parts, read=read, write=write, is_bilingual=True)
