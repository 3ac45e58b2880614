"""Files read side by side, as rows that know their document."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.corpus.lines import compose, display_name, normalize, read_lines, read_raw_lines
from fairseq_docnmt.errors import UserError


class Row(NamedTuple):
    """One line of each file."""

    texts: tuple[str, ...]
    opens_document: bool
    document_id: str | None = None
    is_separator: bool = False
    """A blank line between documents, not a sentence."""


@dataclass(frozen=True)
class AlignedFiles:
    """Texts with one line per sentence. Documents come from the id file, or else from lines blank in every text."""

    paths: Sequence[str | Path]
    docids: str | Path | None = None
    keeps_spaces: bool = False

    def rows(self) -> Iterator[Row]:
        previous_id, after_separator = None, True
        for number, lines in enumerate(self._zip(), 1):
            texts = lines[: len(self.paths)]
            document_id = lines[-1] or None if self.docids else None
            if document_id is None and not any(texts):
                after_separator = True
                yield Row(texts, False, is_separator=True)
                continue
            if self.docids and document_id is None:
                raise UserError(f"{self.docids}, line {number}: the id is blank. Each line of text needs one id.")
            yield Row(texts, after_separator or document_id != previous_id, document_id)
            previous_id, after_separator = document_id, False

    def sentences(self) -> Iterator[Row]:
        return (row for row in self.rows() if not row.is_separator)

    def _zip(self) -> Iterator[tuple[str, ...]]:
        paths = [*self.paths, *filter(None, [self.docids])]
        texts = [map(compose if self.keeps_spaces else normalize, read_raw_lines(path)) for path in self.paths]
        rows = zip_longest(*texts, *map(read_lines, paths[len(texts) :]))
        for aligned, lines in enumerate(rows):
            if None not in lines:
                yield lines
                continue
            # Editors leave blank lines at the end of a file; any other surplus means that the files do not align.
            lengths, has_surplus_text = _count_rest(lines, rows)
            if has_surplus_text:
                raise self._unequal(paths, [aligned + length for length in lengths])
            yield from [("",) * len(self.paths) + ("",) * bool(self.docids)] * lengths[0]

    def _unequal(self, paths: Sequence[str | Path], lengths: Sequence[int]) -> UserError:
        other = next(index for index, length in enumerate(lengths) if length != lengths[0])
        cure = "Each line of text needs one id" if other == len(self.paths) else "They must have one line per pair"
        return UserError(
            f"{display_name(paths[0])} has {lengths[0]} lines but {display_name(paths[other])} has "
            f"{lengths[other]}. {cure}."
        )


def _count_rest(first: Sequence[str | None], rest: Iterable[Sequence[str | None]]) -> tuple[list[int], bool]:
    lengths, has_text = [int(line is not None) for line in first], any(first)
    for lines in rest:
        lengths = [length + (line is not None) for length, line in zip(lengths, lines, strict=True)]
        has_text = has_text or any(lines)
    return lengths, has_text
