"""What every format's reader offers."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple, Protocol, runtime_checkable

SOURCE, REFERENCE, HYPOTHESIS = "source", "reference", "hypothesis"
SYSTEM_NAME = "docnmt"


class Document(NamedTuple):
    id: str | None
    number: int = 0
    """Tells apart adjacent documents of the same id."""


class Segment(NamedTuple):
    text: str
    document: Document | None = None
    """None where the format has no documents."""
    record: int = 0
    """In JSONL, the line of the file that holds it."""


class Part(NamedTuple):
    """One of the texts in a file: its source, a reference or a system's output."""

    role: str | None = None
    language: str | None = None
    name: str | None = None
    """Whatever the format needs to find it again, such as a translator's or a system's name."""


class Format(Protocol):
    """A module of `formats`, or a `Table`."""

    def parts(self, path: Path) -> list[Part]: ...

    def read(self, path: Path, part: Part) -> Iterator[Segment]: ...


@runtime_checkable
class WritableFormat(Protocol):
    def write(self, path: Path, part: Part, translations: Iterator[str], language: str, output: IO[str]) -> None:
        """The file at `path`, with one translation in place of each segment of `part`."""
