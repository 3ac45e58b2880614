"""The texts that a file holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import plain, tsv
from fairseq_docnmt.formats.format import Format, Part, Segment
from fairseq_docnmt.formats.registry import BY_ENDING, recognise
from fairseq_docnmt.text.language_names import language_code, tag_of_file
from fairseq_docnmt.text.lines import display_name, is_stream


@dataclass(frozen=True)
class Text:
    """One language's segments in one file."""

    path: Path
    format: Format = plain.FORMAT
    part: Part = Part()
    given_as: Path | None = field(default=None, compare=False)
    """The pipe of which `path` is a copy."""
    is_memory: bool = False

    def __str__(self) -> str:
        return display_name(self.given_as or self.path)

    @property
    def tag(self) -> str | None:
        """The text's language and region: from the markup, or else from the name of a file with one language."""
        if language_code(self.part.language):
            return self.part.language
        return None if self.part.role and self.format.is_from_translators else tag_of_file(self.path, BY_ENDING)

    @property
    def language(self) -> str | None:
        return language_code(self.tag)

    def segments(self) -> Iterator[Segment]:
        assert self.format.read, "only formats with segments are recognised"
        read = (self.is_memory and self.format.read_as_memory) or self.format.read
        return read(self.path, self.part)


def texts_in(path: str | Path, *, needs_pairs: bool = False) -> list[Text]:
    """Return a file's texts. With `needs_pairs`, plain text whose lines have tabs is read as two columns."""
    readable, file_format = recognise(Path(path))
    if needs_pairs and file_format is plain.FORMAT and not is_stream(readable) and tsv.has_pairs(readable):
        file_format = tsv.FORMAT
    parts = file_format.parts(readable)
    if not parts:
        raise UserError(
            f"{display_name(path)} holds no segments of text. docs/data.md describes the formats that can be read."
        )
    return [Text(readable, file_format, part, Path(path)) for part in parts]


def term_pairs(source: Text, target: Text) -> Iterator[tuple[str, str]]:
    """Yield the rows of a glossary, from two texts of one file."""
    if source.format.pairs:
        yield from source.format.pairs(source.path, source.part, target.part)
        return
    for left, right in zip(source.segments(), target.segments(), strict=True):
        yield left.text, right.text
