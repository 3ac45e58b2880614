"""The scalars of JSON, with their places. Comments and trailing commas are allowed, as in JSONC."""

import json
import re
from collections.abc import Iterator
from functools import partial

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.strings.values import Value

# A string or a comment that never ends is one token too, so that no part of the text is searched twice.
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|//[^\n]*|/\*.*?(?:\*/|\Z)|[\[\]{},:]|[^\s"\[\]{},:/]+', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)")
_ESCAPE_BEYOND_ASCII = re.compile(r"\\u(?!00[0-7])")
_ESCAPE_OR_CHARACTER = re.compile(r"\\(?:u....|.)|.")


def json_values(file: EditedText, start: int, end: int) -> Iterator[Value]:
    """Yield the scalars of the JSON that lies in a range of the file."""
    _validate(file, start, end)
    is_ascii = file.text.isascii() and bool(_ESCAPE_BEYOND_ASCII.search(file.text, start, end))
    keys: list[str | int] = []
    awaits_key = False
    for token in _TOKEN.finditer(file.text, start, end):
        written = token[0]
        if written in ("{", "["):
            awaits_key = written == "{"
            keys.append("" if awaits_key else 0)
        elif written in ("}", "]"):
            keys.pop()
        elif written == ",":
            place = keys[-1]
            awaits_key = isinstance(place, str)
            keys[-1] = place + 1 if isinstance(place, int) else place
        elif written[0] == '"':
            text = json.loads(written)
            if awaits_key:
                keys[-1] = text
            if not awaits_key or len(keys) == 1:
                yield Value(tuple(keys), text, *token.span(), partial(_quoted, written, is_ascii), awaits_key)
            awaits_key = False
        elif written[0] not in ":/":
            yield Value(tuple(keys), written, *token.span(), None)


def _validate(file: EditedText, start: int, end: int) -> None:
    """Have the standard parser read the text, with spaces in place of comments and trailing commas."""
    ignored, depth = [], 0
    comma = None
    for token in _TOKEN.finditer(file.text, start, end):
        written = token[0]
        if written[0] == "/":
            if written.startswith("//") or written.endswith("*/"):
                ignored.append(token.span())
            continue
        depth += (written in ("{", "[")) - (written in ("}", "]"))
        file.limit_nesting(depth, token.start())
        if comma and written in ("}", "]"):
            ignored.append(comma)
        comma = token.span() if written == "," else None
    parts, done = [], start
    for left, right in sorted(ignored):
        parts += [file.text[done:left], " " * (right - left)]
        done = right
    standard = "".join(parts) + file.text[done:end]
    try:
        json.loads(standard, parse_int=str)
    except json.JSONDecodeError as error:
        cure = "If each line is a record, end its name in .jsonl." if error.msg == "Extra data" else "Mend it."
        found = repr(standard[error.pos : error.pos + 10]) if error.pos < len(standard) else "the end"
        problem = f"{error.msg.removesuffix(' at')} at {found}" if standard.strip() else "it is empty"
        raise file.error(start + error.pos, f"not valid JSON: {problem}. {cure}") from None


def _quoted(source: str, is_ascii: bool, text: str) -> str:
    """Quote a string. What its source escapes by choice, such as `<` or `/`, is escaped in the same way."""
    chosen = {json.loads(f'"{escape}"'): escape for escape in _ESCAPE.findall(source)}
    inside = json.dumps(text, ensure_ascii=is_ascii)[1:-1]
    if chosen:
        inside = _ESCAPE_OR_CHARACTER.sub(lambda found: chosen.get(found[0], found[0]), inside)
    return f'"{inside}"'
