"""What a format offers: texts to read segment by segment, or a whole file to translate and write back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.passage import Markup, Passage

SOURCE, REFERENCE, HYPOTHESIS = "source", "reference", "hypothesis"
SYSTEM_NAME = "docnmt"

Entries = Callable[[str], Iterable[tuple[str, int, int]]]
"""Finds the entries in a catalogue's text: the key, start and end of each. A key holds the entry's source."""


class OtherSourceLanguage(UserError):
    """A file says that its text is in another language than the one that is to be read."""

    def __init__(self, message: str, stated: str) -> None:
        super().__init__(message)
        self.stated = stated


class Document(NamedTuple):
    id: str | None
    number: int = 0
    """The number tells adjacent documents of the same id apart."""


class Segment(NamedTuple):
    text: str
    document: Document | None = None
    """None where the format has no documents."""
    record: int = 0
    """In JSONL, the line of the file that holds the segment."""
    date: int = 0
    """In a memory, when the segment was last changed, as YYYYMMDDhhmmss."""


class Part(NamedTuple):
    """One of the texts in a file: its source, a reference or a system's output."""

    role: str | None = None
    language: str | None = None
    name: str | None = None
    """Whatever the format needs to find the text again, such as a translator's or a system's name."""


class ParsedFile(Protocol):
    """A whole file, cut into passages."""

    stated_targets: set[str]
    """The standard tags of the languages that the file asks to be translated into."""

    @property
    def finished_pairs(self) -> Sequence[tuple[str, str]]:
        """The sources and finished translations that a catalogue already holds, as a memory reads them."""

    @property
    def passages(self) -> Sequence[Passage]: ...

    def render(self, translated: Sequence[Passage]) -> tuple[bytes, list[Passage]]:
        """Return the file with these translations, and the passages with any findings that writing has added."""

    def show(self, markup: Markup) -> str:
        """Return markup as the file had it, on one line, for a reviewer."""


def _only_part(path: Path) -> list[Part]:
    return [Part()]


@dataclass(frozen=True, eq=False, kw_only=True)
class Format:
    """An entry of the registry: how its files are known, and what can be done with them."""

    endings: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()
    """The root elements by which it is known among XML files."""
    start: bytes | None = None
    """A pattern for the first bytes of a file whose ending says nothing."""
    parts: Callable[[Path], list[Part]] = _only_part
    read: Callable[[Path, Part], Iterator[Segment]] | None = None
    """Streams the segments of one part, for corpora, test sets and glossaries."""
    read_as_memory: Callable[[Path, Part], Iterator[Segment]] | None = None
    """Does the same for a memory, where that differs: with dates, and codes as `inline_codes` spells them."""
    pairs: Callable[[Path, Part, Part], Iterator[tuple[str, str]]] | None = None
    """Streams the terms of two parts together, where a term may have any number of partners."""
    write: Callable[[Path, Part, Iterator[str], str, IO[str]], None] | None = None
    """Writes a test set again, with one translation, into a language, for each segment of a part."""
    parse: Callable[[bytes, str, tuple[str, str]], ParsedFile] | None = None
    """Takes the content, the name and the two languages of a file that is translated whole."""
    entries: Entries | None = None
    """Set for a catalogue, where a reviewer's edit belongs to one entry, and ends with it."""
    merge: Callable[[bytes, bytes, bytes], bytes | None] | None = None
    """Set for a file that is not text. Takes a translation, its reviewed form and the next, and joins the last two."""
    is_bilingual: bool = False
    """Whether a prefix may name one such file for both languages."""
    is_from_translators: bool = False
    """Whether its files hold a source and its translation, whoever made that."""
