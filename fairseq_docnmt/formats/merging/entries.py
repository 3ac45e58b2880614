"""Where the entries of a catalogue lie in its text, however a reviewer's tool has laid them out."""

import re
from collections.abc import Iterator

_PO_ENTRY = re.compile(
    r"^(?:#.*\n|\n)*+(?:(?P<source>msg(?:ctxt|id).*\n(?:(?:msgid|[ \t]*\").*\n)*+)(?:(?:msgstr|[ \t]*\").*\n)*+)?",
    re.MULTILINE,
)
_UNIT_TAG = re.compile(r"<(?P<closes>/)?(?:[\w.-]+:)?(?:(?P<unit>trans-unit|unit)|source)(?:\s[^<>]*)?(?<!/)>")
_ID = re.compile(r"""\sid\s*=\s*("[^"]*"|'[^']*')""")


def po_entries(text: str) -> Iterator[tuple[str, int, int]]:
    """An entry runs from the blank line and the comments above it to the end of its translation."""
    for entry in _PO_ENTRY.finditer(text):
        if entry["source"]:
            yield re.sub(r'"\s*\n\s*"', "", entry["source"]), *entry.span()


def xliff_entries(text: str) -> Iterator[tuple[str, int, int]]:
    """An entry is a unit, known by its id and its sources."""
    unit, source_start, key = None, 0, list[str]()
    for tag in _UNIT_TAG.finditer(text):
        if tag["unit"] and not tag["closes"]:
            unit, key = tag, _ID.findall(tag[0])
        elif tag["unit"] and unit:
            yield "\0".join(key), unit.start(), tag.end()
            unit = None
        elif tag["closes"]:
            key.append(text[source_start : tag.start()])
        else:
            source_start = tag.end()
