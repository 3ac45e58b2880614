"""The entries of a gettext catalogue, each with its place in the text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import polib

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.po_directives import Directives
from fairseq_docnmt.text.lines import open_binary

_LINE = re.compile(
    r'[ \t]*(?:(?P<comment>#.*?)|(?:(?P<key>msgctxt|msgid(?:_plural)?|msgstr(?:\[\d+\])?)[ \t]*)?(?P<quoted>"(?:[^"\\\n]|\\.)*"))?'
    r"[ \t\r]*(?:\n|\Z)"
)
_HEADER = re.compile(rb'(?m)^(?:\xef\xbb\xbf)?[ \t]*msgid[ \t]*""\s*msgstr(?:\s*".*")+')
_ASCII = ("ascii", "us-ascii", "ansi_x3.4-1968")
_directives_of = lru_cache(Directives)


class String(NamedTuple):
    written: str
    """The string's lines, joined, with their escapes."""
    start: int
    end: int


@dataclass
class Entry:
    comments: list[re.Match[str]] = field(default_factory=list)
    strings: dict[str, String] = field(default_factory=dict)
    start: int = 0
    """The place at which the line of its first keyword starts."""

    @property
    def flags(self) -> str:
        return " ".join(line["comment"] for line in self.comments if line["comment"].startswith("#,"))

    @property
    def directives(self) -> Directives:
        return _directives_of(self.flags)

    @property
    def targets(self) -> list[str]:
        return [key for key in self.strings if key.startswith("msgstr")]

    @property
    def is_fuzzy(self) -> bool:
        return bool(re.search(r"\bfuzzy\b", self.flags))

    def text(self, key: str) -> str:
        return polib.unescape(self.strings[key].written)


def decoded(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    """Read a catalogue by the charset of its header. UTF-8 includes ASCII, which is what old templates declare."""
    header = _HEADER.search(content)
    charset = polib.detect_encoding(header[0].replace(b";", b"; ")) if header else None
    return EditedText(content, name, languages, None if str(charset).lower() in _ASCII else charset)


def entries_in(path: Path) -> Iterator[Entry]:
    with open_binary(path) as file:
        return entries_of(decoded(file.read(), str(path), ("", "")).text, str(path))


def header_of(entries: Iterable[Entry]) -> Entry | None:
    return next((entry for entry in entries if not entry.text("msgid") and "msgctxt" not in entry.strings), None)


def fields_of(header: Entry | None) -> dict[str, str]:
    lines = header.text(header.targets[0]).splitlines() if header else []
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def entries_of(text: str, name: str) -> Iterator[Entry]:
    def error(place: int, message: str) -> UserError:
        line = text.count("\n", 0, place) + 1
        return UserError(f"{name}, line {line}: {message}")

    entry, key, place = Entry(), "", 0
    while place < len(text):
        line = _LINE.match(text, place)
        if line is None or (line["quoted"] and not (line["key"] or key)):
            raise error(place, "neither a comment, nor a keyword with a string in quotes. Mend its quotes.")
        if entry.targets and (line["comment"] or line["key"] in ("msgctxt", "msgid")):
            yield entry
            entry, key = Entry(), ""
        if line["comment"]:
            # The comments above an obsolete entry are its own.
            entry.comments = [] if line["comment"].startswith("#~") else [*entry.comments[-1000:], line]
        elif line["key"]:
            key, entry.start = line["key"], entry.start if entry.strings else place
            if key not in _next_keys(entry):
                raise error(place, f"{key} is out of place; {' or '.join(_next_keys(entry))} must come here.")
            entry.strings[key] = String(line["quoted"][1:-1], *line.span("quoted"))
        elif line["quoted"]:
            begun = entry.strings[key]
            entry.strings[key] = String(begun.written + line["quoted"][1:-1], begun.start, line.end("quoted"))
        place = line.end()
    if entry.strings and not entry.targets:
        raise error(entry.start, "the last message has no msgstr. The file may be cut short.")
    if entry.strings:
        yield entry


def _next_keys(entry: Entry) -> list[str]:
    last = next(reversed(entry.strings), "")
    if last == "msgid_plural" or last.startswith("msgstr["):
        return [f"msgstr[{len(entry.targets)}]"]
    return {"": ["msgid", "msgctxt"], "msgid": ["msgstr", "msgid_plural"]}.get(last, ["msgid"])
