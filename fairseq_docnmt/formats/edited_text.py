"""A text file, its passages, and the edits that put their translations into it. All else stays byte for byte."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.text.language_names import language_code, standard_tag, varieties_agree
from fairseq_docnmt.text.lines import not_utf8, refuse_lone_returns
from fairseq_docnmt.text.passage import MAX_NESTING, Expand, Markup, Passage

_BYTE_ORDER_MARK = "\ufeff"

Writer = Callable[[Passage, Expand], str | Finding]
"""Spells a passage's translation as its file needs it, or says why it cannot, which leaves the source in place."""


class _Notes(NamedTuple):
    passages: Sequence[Passage]
    write: Callable[..., str]


class _Edit(NamedTuple):
    start: int
    end: int
    new: str | Writer | _Notes
    passage: Passage = Passage()
    replaces_source: bool = False
    """If so, a translation that equals its source changes nothing, and the file keeps its own spelling."""


class EditedText:
    """The `ParsedFile` of every format that is text."""

    def __init__(self, content: bytes, name: str, languages: tuple[str, str]) -> None:
        text = _decoded(content, name)
        self.text, self.name, self.languages = text.removeprefix(_BYTE_ORDER_MARK), name, languages
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self.findings: dict[Passage, list[Finding]] = {}
        """Each passage, in the order of adding, with what the parser has to say about it."""
        self.stated_targets: set[str] = set()
        self.finished_pairs: list[tuple[str, str]] = []
        self._byte_order_mark = text[: len(text) - len(self.text)]
        self._edits: list[_Edit] = []
        self._line_starts = [found.end() for found in re.finditer("\n", self.text)]

    @property
    def passages(self) -> list[Passage]:
        return sorted(self.findings, key=lambda passage: passage.line)

    @property
    def target_tag(self) -> str:
        return standard_tag(self.languages[1])

    def line_at(self, place: int) -> int:
        return bisect_right(self._line_starts, place) + 1

    def error(self, place: int, message: str) -> UserError:
        return UserError(f"{self.name}, line {self.line_at(place)}: {message}")

    def limit_nesting(self, depth: int, place: int) -> None:
        if depth > MAX_NESTING:
            raise self.error(place, f"elements are nested more than {MAX_NESTING} deep. Close them, or split the file.")

    def require_target_language(self, stated: str | None, place: int) -> None:
        if not (stated and language_code(stated)):
            return
        self.stated_targets.add(standard_tag(stated))
        if not varieties_agree(stated, self.languages[1]):
            raise self.error(
                place,
                f"the file is to be translated into {stated}, but the model writes {self.target_tag}. Use a model for "
                f"{stated}, or change the language that the file names.",
            )

    def edit(self, start: int, end: int, new: str) -> None:
        """Replace a range, whatever the translations are."""
        self._edits.append(_Edit(start, end, new))

    def add(self, passage: Passage, start: int, end: int, write: Writer, *, replaces_source: bool = True) -> None:
        """Add a passage, whose translation takes the place of a range."""
        self.findings.setdefault(passage, [])
        self._edits.append(_Edit(start, end, write, passage, replaces_source))

    def add_notes(self, passages: Sequence[Passage], start: int, end: int, write: Callable[..., str]) -> None:
        """Replace a range with what `write` makes of the findings. It gets those of each passage as one argument."""
        self._edits.append(_Edit(start, end, _Notes(passages, write)))

    def show(self, markup: Markup) -> str:
        return re.sub(r"\s+", " ", "".join(part if isinstance(part, str) else self.text[part] for part in markup))

    def render(self, translated: Sequence[Passage]) -> tuple[bytes, list[Passage]]:
        results = {}
        for source, passage in zip(self.passages, translated, strict=True):
            results[source] = replace(passage, findings=(*self.findings[source], *passage.findings))
        edits = sorted(self._edits, key=lambda edit: (edit.start, edit.start < edit.end, -edit.end))

        def written(edit: _Edit) -> str | None:
            if isinstance(edit.new, str):
                return edit.new
            if isinstance(edit.new, _Notes):
                return edit.new.write(*(results[passage].findings for passage in edit.new.passages))
            passage = results[edit.passage]
            if edit.replaces_source and passage.translation == passage.text:
                return None
            new = edit.new(passage, expand)
            if isinstance(new, str):
                return new
            results[edit.passage] = passage.with_findings(new)
            return None

        def edited(start: int, end: int) -> str:
            parts = []
            for place in range(bisect_left(edits, start, key=lambda edit: edit.start), len(edits)):
                edit = edits[place]
                if edit.start > end:
                    break
                if start <= edit.start and edit.end <= end and (new := written(edit)) is not None:
                    parts += [self.text[start : edit.start], new]
                    start = edit.end
            return "".join(parts) + self.text[start:end]

        def expand(markup: Markup) -> str:
            """A mark's range may hold edits of its own, such as a tag's translated `title`."""
            return "".join(part if isinstance(part, str) else edited(part.start, part.stop) for part in markup)

        content = (self._byte_order_mark + edited(0, len(self.text))).encode()
        return content, list(results.values())


def _decoded(content: bytes, name: str) -> str:
    try:
        text, bad_place = content.decode("utf-8"), content.find(b"\0")
    except UnicodeDecodeError as error:
        text, bad_place = "", error.start
    if bad_place >= 0:
        raise not_utf8(name, content.count(b"\n", 0, bad_place) + 1, content[:4])
    refuse_lone_returns(name, text)
    return text


def character_places(text: str) -> Callable[[int], int]:
    """Return a map from places in the text's UTF-8 bytes to places in its characters, for parsers that count bytes."""
    ends, surplus = [0], [0]
    for found in re.finditer("[^\0-\x7f]", text):
        surplus.append(surplus[-1] + len(found[0].encode()) - 1)
        ends.append(found.end() + surplus[-1])
    return lambda byte: byte - surplus[bisect_right(ends, byte) - 1]
