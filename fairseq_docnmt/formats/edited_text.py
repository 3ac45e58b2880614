"""A text file, its passages, and the edits that put their translations into it. All else stays byte for byte."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import webencodings

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.format import OtherSourceLanguage
from fairseq_docnmt.text.language_names import language_code, same_language, standard_tag, varieties_agree
from fairseq_docnmt.text.lines import not_utf8, refuse_lone_returns
from fairseq_docnmt.text.passage import MAX_NESTING, Expand, Markup, Passage

_BYTE_ORDER_MARK = "\ufeff"
_UTF_8 = "utf-8"
_NO_LANGUAGE = ("und", "mul", "mis", "zxx")

Writer = Callable[[Passage, Expand], str | Finding]
"""Spells a passage's translation as its file needs it, or says why it cannot, which leaves the source in place."""
JointWriter = Callable[[Sequence[Passage], Expand], str | None]
"""Spells the translations of several passages together, or leaves the source in place."""
Mender = Callable[[Passage], Passage]
"""Fits a passage's translation to the rules of its format before it is written, and adds any findings."""


class _Joint(NamedTuple):
    passages: Sequence[Passage]
    write: JointWriter


class _Edit(NamedTuple):
    start: int
    end: int
    new: str | Writer | _Joint
    passage: Passage = Passage()
    replaces_source: bool = False
    """If so, a translation that equals its source changes nothing, and the file keeps its own spelling."""


class EditedText:
    """The `ParsedFile` of every format that is text."""

    allows_lone_returns = False
    """Whether the format lets CR alone end a line."""

    def __init__(
        self,
        content: bytes,
        name: str,
        languages: tuple[str, str],
        encoding: str | None = None,
        *,
        has_references: bool = False,
    ) -> None:
        """`encoding` is the one that the file declares. A byte order mark outranks it, and the default is UTF-8.

        A file with such a mark keeps its encoding. So does one that `has_references`, such as `&#339;`, for the
        characters that its encoding lacks. Any other is written in UTF-8, and its format must edit the declaration.
        """
        marked_encoding = encoding_of_mark(content)
        text = _decoded(content, name, marked_encoding or encoding or _UTF_8)
        if not self.allows_lone_returns:
            refuse_lone_returns(name, text)
        line_end = "\r" if self.allows_lone_returns and "\r" in text and "\n" not in text else "\n"
        self.output_encoding = marked_encoding or (has_references and encoding) or _UTF_8
        self.text, self.name, self.languages = text.removeprefix(_BYTE_ORDER_MARK), name, languages
        self.newline = "\r\n" if line_end == "\n" and text.partition("\n")[0].endswith("\r") else line_end
        self.findings: dict[Passage, list[Finding]] = {}
        """Each passage, in the order of adding, with what the parser has to say about it."""
        self.syntax = ""
        """That of each passage that names none of its own."""
        self.stated_targets: set[str] = set()
        self.finished_pairs: list[tuple[str, str]] = []
        self._byte_order_mark = text[: len(text) - len(self.text)]
        self._edits: list[_Edit] = []
        self._starts: dict[Passage, int] = {}
        self._menders: dict[Passage, Mender] = {}
        self._line_starts = [found.end() for found in re.finditer(line_end, self.text)]

    @property
    def passages(self) -> list[Passage]:
        return [replace(passage, syntax=passage.syntax or self.syntax) for passage in self._in_order]

    @property
    def _in_order(self) -> list[Passage]:
        """The passages in the file's order, which joining the lines of a paragraph does not change."""
        return sorted(self.findings, key=lambda passage: (passage.line, self._starts.get(passage, 0)))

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

    def is_other_language(self, stated: str | None) -> bool:
        """Whether a tag names a language that the model does not read. A region or a script makes no difference."""
        code = language_code(stated)
        return code is not None and code not in _NO_LANGUAGE and not same_language(stated, self.languages[0])

    def require_source_language(self, stated: str | None, place: int) -> None:
        if stated and self.is_other_language(stated):
            error = self.error(
                place,
                f"the file says that its text is in {stated}, but the model reads {standard_tag(self.languages[0])}. "
                f"Use a model for {stated}, or change the language that the file names.",
            )
            raise OtherSourceLanguage(str(error), stated)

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
        self._starts.setdefault(passage, start)
        self._edits.append(_Edit(start, end, write, passage, replaces_source))

    def mend_with(self, passage: Passage, mend: Mender) -> None:
        self._menders[passage] = mend

    def report(self, place: int, finding: Finding) -> None:
        """Add a finding about text that is in no passage. An empty passage carries it."""
        carrier = Passage(self.line_at(place))
        self.findings[carrier], self._starts[carrier] = [finding], place

    def add_notes(self, passages: Sequence[Passage], start: int, end: int, write: Callable[..., str]) -> None:
        """Replace a range with what `write` makes of the findings. It gets those of each passage as one argument."""
        self.add_jointly(passages, start, end, lambda results, _: write(*(each.findings for each in results)))

    def add_jointly(self, passages: Sequence[Passage], start: int, end: int, write: JointWriter) -> None:
        """Add passages whose translations together take the place of a range."""
        for passage in passages:
            self.findings.setdefault(passage, [])
            self._starts.setdefault(passage, start)
        self._edits.append(_Edit(start, end, _Joint(passages, write)))

    def show(self, markup: Markup) -> str:
        return re.sub(r"\s+", " ", "".join(part if isinstance(part, str) else self.text[part] for part in markup))

    def render(self, translated: Sequence[Passage]) -> tuple[bytes, list[Passage]]:
        results = {}
        for source, passage in zip(self._in_order, translated, strict=True):
            results[source] = replace(passage, findings=(*self.findings[source], *passage.findings))
            if source in self._menders and passage.translation != passage.text:
                results[source] = self._menders[source](results[source])
        edits = sorted(self._edits, key=lambda edit: (edit.start, edit.start < edit.end, -edit.end))

        def written(edit: _Edit) -> str | None:
            if isinstance(edit.new, str):
                return edit.new
            if isinstance(edit.new, _Joint):
                return edit.new.write([results[passage] for passage in edit.new.passages], expand)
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

        content = (self._byte_order_mark + edited(0, len(self.text))).encode(self.output_encoding, "xmlcharrefreplace")
        return content, list(results.values())


def encoding_of_mark(content: bytes) -> str | None:
    """Return the encoding that a byte order mark declares."""
    _, found = webencodings.decode(content[:3], fallback_encoding="windows-1252")
    return found.codec_info.name if found.name.startswith("utf") else None


def _decoded(content: bytes, name: str, encoding: str) -> str:
    try:
        text = content.decode(encoding)
        before_fault = text[: text.index("\0")] if "\0" in text else None
    except UnicodeDecodeError as error:
        before_fault = content[: error.start].decode(encoding, "replace")
    except (LookupError, ValueError):
        raise UserError(
            f"{name} declares the unknown encoding {encoding}. Save it as UTF-8, and declare that."
        ) from None
    if before_fault is None:
        return text
    line = before_fault.count("\n") + 1
    if codecs.lookup(encoding).name == _UTF_8:
        raise not_utf8(name, line, content[:4])
    raise UserError(
        f"{name}, line {line}: not {encoding} text, as the file declares. Declare the encoding that it has."
    )


def character_places(text: str) -> Callable[[int], int]:
    """Return a map from places in the text's UTF-8 bytes to places in its characters, for parsers that count bytes."""
    ends, surplus = [0], [0]
    for found in re.finditer("[^\0-\x7f]", text):
        surplus.append(surplus[-1] + len(found[0].encode()) - 1)
        ends.append(found.end() + surplus[-1])
    return lambda byte: byte - surplus[bisect_right(ends, byte) - 1]
