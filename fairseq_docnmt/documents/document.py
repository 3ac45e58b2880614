"""A file's text, its passages, and the edits that put their translations into it. All else stays as it is."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from fairseq_docnmt.documents.passage import MAX_NESTING, Markup, Passage
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.language_names import language_code


class _Edit(NamedTuple):
    start: int
    end: int
    write: Callable[[], str | None]
    """None leaves the range as it is, apart from edits inside it."""


class Document:
    def __init__(self, text: str, name: str, languages: tuple[str, str]) -> None:
        self.text, self.name, self.languages = text, name, languages
        self.passages: list[Passage] = []
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self._edits: list[_Edit] = []
        self._line_starts = [found.end() for found in re.finditer("\n", text)]

    def line_at(self, place: int) -> int:
        return bisect_right(self._line_starts, place) + 1

    def error(self, place: int, message: str) -> UserError:
        return UserError(f"{self.name}, line {self.line_at(place)}: {message}")

    def limit_nesting(self, depth: int, place: int) -> None:
        if depth > MAX_NESTING:
            raise self.error(place, f"elements are nested more than {MAX_NESTING} deep. Close them, or split the file.")

    def require_target_language(self, stated: str | None, place: int) -> None:
        if language_code(stated) not in (None, language_code(self.languages[1])):
            raise self.error(
                place, f"the file is to be translated into {stated}, but the model writes {self.languages[1]}."
            )

    def edit(self, start: int, end: int, new: str | Callable[[], str | None]) -> None:
        self._edits.append(_Edit(start, end, (lambda: new) if isinstance(new, str) else new))

    def add(self, passage: Passage, start: int, end: int, write: Callable[[str], str | None]) -> None:
        """A passage that its translation replaces, as `write` spells it."""
        self.passages.append(passage)
        self.edit(
            start,
            end,
            lambda: None if passage.translation in (None, passage.text) else write(passage.translation or ""),
        )

    def expand(self, markup: Markup) -> str:
        return "".join(part if isinstance(part, str) else self._edited(part.start, part.stop) for part in markup)

    def show(self, markup: Markup) -> str:
        """Markup as the file had it, on one line, for a reviewer."""
        return re.sub(r"\s+", " ", "".join(part if isinstance(part, str) else self.text[part] for part in markup))

    def write(self) -> str:
        """The whole file, once its passages are translated."""
        return self._edited(0, len(self.text))

    @cached_property
    def _sorted(self) -> list[_Edit]:
        return sorted(self._edits, key=lambda edit: (edit.start, edit.start < edit.end, -edit.end))

    def _edited(self, start: int, end: int) -> str:
        parts = []
        for place in range(bisect_left(self._sorted, start, key=lambda edit: edit.start), len(self._sorted)):
            edit = self._sorted[place]
            if edit.start > end:
                break
            if start <= edit.start and edit.end <= end and (new := edit.write()) is not None:
                parts += [self.text[start : edit.start], new]
                start = edit.end
        return "".join(parts) + self.text[start:end]


def character_places(text: str) -> Callable[[int], int]:
    """For parsers that count bytes of UTF-8."""
    ends, surplus = [0], [0]
    for found in re.finditer("[^\0-\x7f]", text):
        surplus.append(surplus[-1] + len(found[0].encode()) - 1)
        ends.append(found.end() + surplus[-1])
    return lambda byte: byte - surplus[bisect_right(ends, byte) - 1]
