"""The text, emphasis, links and syntax of a Markdown block, gathered into passages."""

import re
from collections.abc import Sequence
from functools import partial

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText, Writer
from fairseq_docnmt.formats.html import document as html
from fairseq_docnmt.formats.html.flow import Flow
from fairseq_docnmt.formats.html.tokens import tokens_of
from fairseq_docnmt.formats.markdown.dialects.page import Page
from fairseq_docnmt.formats.markdown.dialects.quoted import Escapes, Quoted, add_string
from fairseq_docnmt.formats.markdown.dialects.scan import Kind, Syntax, one_line
from fairseq_docnmt.formats.markdown.events import Event
from fairseq_docnmt.formats.markdown.writing import write_markdown
from fairseq_docnmt.text.passage import Role

PAIRS = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_LINE_MARKER = re.compile(r"(?:[-*+]|\d{1,2}[.)]|#{1,6})[ \t]+(?:\[[ xX]\] )?|(?=\|)")
"""What starts a block in a dialect that is less strict about indentation, or a row of one of kramdown's tables."""
_TERMS_THEN_DEFINITION = re.compile(r"(?:[^\s:][^\n]*\n[ \t>]*){1,4}(?:\r?\n[ \t>]*)?:[ \t]")
_NAME_WITH_UNDERSCORE = re.compile(r"(?<![\w\\])\\?_[^\W_]+\b")
"""A name such as `_config`, whose underscore is no emphasis."""
_SPACES = re.compile(r"[ \t]*")
_LINK_TITLE = re.compile(r"""\s("[^\n]*"|'[^\n]*')\s*\)$""")
_REPOSITORY_LINK = (
    r"(?<![\w@/.-])(?:@[\w:-]{1,80}/[\w.-]*\w"
    r"|[\w./-]{0,140}(?:#\d{1,7}|@[\da-f]{7,40})|[\da-f]{40}(?:\.{3}\w+)?)\b"
)
"""A repository, an issue or a commit."""
_LONGEST_NAME = 80


class InlineReader:
    """Takes the events inside blocks, in order, and the syntax that lies among them."""

    def __init__(self, file: EditedText, page: Page) -> None:
        self.file, self.page, self.flow = file, page, Flow(file, html.escape)
        self.write: Writer = partial(write_markdown, may_define=page.may_define)
        self.flow.writer = self.write
        self.containers: list[Syntax] = []
        """The tags that are open."""
        self.last_syntax = Syntax(0, 0)
        self._done = 0
        """All before this place has been read."""
        self._is_row = self._is_definition = False
        terms = [rf"\b{re.escape(term)}\b" for term in sorted(page.abbreviations, key=len, reverse=True)]
        self._kept_words = re.compile("|".join([_REPOSITORY_LINK, *terms]))

    @property
    def is_kept(self) -> bool:
        """Whether the text here is in an element that is not to be translated."""
        return self.flow.elements[-1].is_kept

    def read(self, events: Sequence[Event], keeps_lines: bool = False) -> None:
        """Read the events of one block. The caller ends its last passage."""
        text, start = self.file.text, events[0].start
        self._is_row = text.startswith("|", start)
        self._is_definition = text[max(0, start - 8) : start].rstrip(" \t").endswith(":")
        partners = _partners(events)
        for number, event in enumerate(events):
            if event.end <= self._done:
                continue
            if event.kind == "Text":
                self._add_text(event)
            elif event.kind in ("SoftBreak", "HardBreak"):
                self._add_break(event, events[number + 1] if number + 1 < len(events) else None, keeps_lines)
            elif event.kind == "Start":
                self._open_pair(event, events, range(number + 1, partners[number]))
            elif event.kind == "End":
                self._close_pair(events[partners[number]], events[partners[number] + 1].start, events[number - 1].end)
            elif event.kind == "FootnoteReference":
                self._mark(Role.POINT, event.start, event.end)
            else:
                self._mark(Role.WORD, event.start, self._glued(event.end), text[event.start : event.end])

    def add_syntax(self, syntax: Syntax, is_in_sentence: bool = True) -> None:
        if syntax.end <= self._done:
            return
        if syntax.role is None:
            self.flow.end_passage()
        for part in syntax.parts:
            self.add_syntax(part, is_in_sentence=False)
        self._add_contents(syntax)
        if syntax.role is None:
            self.flow.end_passage()
        elif syntax.kind is Kind.ELEMENT:
            self._add_html(syntax)
        elif is_in_sentence:
            is_word = syntax.role is Role.WORD and syntax.kind is not Kind.COMPONENT and not syntax.name
            name = self.file.text[syntax.start : min(syntax.end, syntax.start + _LONGEST_NAME)]
            self.flow.mark(syntax.role, syntax.start, syntax.end, name if is_word else syntax.name)
        self._done = syntax.end
        self.last_syntax = syntax.parts[-1] if syntax.parts else syntax
        self._track_containers(syntax)

    def _add_html(self, syntax: Syntax) -> None:
        text = self.file.text
        for token in tokens_of(text[syntax.start : syntax.end], syntax.start):
            if token.kind == "text":
                self.flow.html_text(text[token.start : token.end], token.start)
            else:
                self.flow.tag(token)

    def _add_contents(self, syntax: Syntax) -> None:
        if self.is_kept:
            return
        for string in syntax.strings:
            add_string(self.file, string)
        if syntax.problem:
            self.file.report(syntax.start, Finding("untranslated", syntax.problem))

    def _track_containers(self, syntax: Syntax) -> None:
        if syntax.nesting > 0 and syntax.kind is not Kind.ELEMENT:
            self.file.limit_nesting(len(self.containers), syntax.start)
        if syntax.nesting > 0:
            is_sibling = syntax.kind is Kind.ELEMENT and syntax.name in ("p", "li", "td", "tr", "dd", "dt", "option")
            if is_sibling:  # Such a tag need not be closed.
                self._close_container(syntax.name)
            self.containers.append(syntax)
        elif syntax.nesting < 0:
            self._close_container(syntax.name)

    def _close_container(self, name: str) -> None:
        for depth in reversed(range(len(self.containers))):
            if self.containers[depth].name == name:
                del self.containers[depth:]
                return

    def _mark(self, role: Role, start: int, end: int, name: str = "", markup: str | None = None) -> None:
        self.flow.mark(role, start, end, name, markup)
        self._done = end

    def _glued(self, end: int) -> int:
        """Return the end of an attribute list that follows at once, since it must stay with its element."""
        syntax = self.page.syntax_at(end)
        if syntax is None or syntax.kind is not Kind.ATTRIBUTES or self.file.text[end] == "\\":
            return end
        self._add_contents(syntax)
        return syntax.end

    def _add_text(self, event: Event) -> None:
        if name := _NAME_WITH_UNDERSCORE.match(self.file.text, max(self._done, event.start)):
            self._mark(Role.WORD, *name.span(), name[0].lstrip("\\"))
        if event.value is not None:
            if event.end > self._done:
                self.flow.text(event.value, event.start, event.end)
            return
        for syntax in self.page.syntax_in(event.start, event.end):
            self._add_words(max(self._done, event.start), syntax.start)
            self.add_syntax(syntax)
        self._add_words(max(self._done, event.start), event.end)

    def _add_words(self, start: int, end: int) -> None:
        """What a generator makes a link or a tooltip of is kept. A bar divides the cells of a row."""
        text = self.file.text
        marks = [(*found.span(), Role.WORD) for found in self._kept_words.finditer(text, start, max(start, end))]
        if self._is_row:
            marks += [(place, place + 1, Role.BREAK) for place in range(start, end) if text[place] == "|"]
        for left, right, role in sorted(marks, key=lambda mark: mark[0]):
            if start < left:
                self.flow.text(text[start:left], start, left)
            self._mark(role, left, right, text[left:right])
            start = right
        if start < end:
            self.flow.text(text[start:end], start, end)

    def _add_break(self, event: Event, following: Event | None, keeps_lines: bool) -> None:
        text, start = self.file.text, max(event.start, self._done)
        end = following.start if following and following.kind != "End" else event.end
        is_after_syntax = bool(_SPACES.fullmatch(text, min(self.last_syntax.end, event.start), event.start))
        before = self.last_syntax if is_after_syntax else None
        if before and before.role is None:
            return
        if marker := _LINE_MARKER.match(text, end):
            self._is_row = not marker[0]
            self._mark(Role.BREAK, start, marker.end() if self.page.masked.startswith(marker[0], end) else end)
        elif self._keeps_line_break(before, self.page.syntax_at(end), end):
            self._mark(Role.BREAK, start, end)
        elif event.kind == "HardBreak":
            self._mark(Role.SPACE, start, end)
        elif keeps_lines:
            self._mark(Role.SPACE, start, end, "wrap")
        else:
            self.flow.text(" ", start, end, " ")

    def _keeps_line_break(self, before: Syntax | None, after: Syntax | None, next_line: int) -> bool:
        """Lines stay apart at a block's tag, between two tags, in a table, and among the terms of a definition."""
        neighbours = [syntax for syntax in (before, after) if syntax]
        if self._is_row or any(syntax.role in (None, Role.BREAK) for syntax in neighbours):
            return True
        if len(neighbours) == 2 and all(syntax.kind is not Kind.SPAN for syntax in neighbours):
            return True
        return not self._is_definition and bool(_TERMS_THEN_DEFINITION.match(self.file.text, next_line))

    def _open_pair(self, event: Event, events: Sequence[Event], inner: range) -> None:
        text = self.file.text
        is_autolink = bool(event.value) and event.value["link_type"] in ("Autolink", "Email")
        is_only_code = len(inner) == 1 and events[inner.start].kind == "Code" and _label_is_text(event)
        is_only_code = is_only_code and not self.page.end_of_spaced_label(event.start, event.end)
        if event.name == "Image":
            self._add_image(event, events[inner.start : inner.stop])
        elif is_autolink or is_only_code or not inner:
            role = Role.WORD if inner else Role.POINT
            self._mark(role, event.start, self._glued(event.end), text[event.start : event.end])
        else:
            self._mark(Role.OPEN, event.start, events[inner.start].start, event.name)

    def _close_pair(self, opening: Event, first: int, last: int) -> None:
        """The text of `[name]` is also its label, which must stay."""
        last = max(last, self._done)
        is_shortcut = _label_is_text(opening) and opening.value["link_type"].startswith("Shortcut")
        if is_shortcut and (end := self.page.end_of_spaced_label(opening.start, opening.end)):
            self._mark(Role.CLOSE, last, end, opening.name, one_line(self.file.text[last:end]))
            return
        self._add_title(opening, last)
        end = self._glued(opening.end)
        is_span = is_shortcut and self.page.is_span(opening.start, opening.end)
        label = None if is_span else self._label(opening, first, last)
        self._mark(Role.CLOSE, last, end, opening.name, label and label + self.file.text[opening.end : end])

    def _label(self, opening: Event, first: int, last: int) -> str | None:
        return f"][{one_line(self.file.text[first:last])}]" if _label_is_text(opening) else None

    def _add_title(self, opening: Event, last: int) -> None:
        has_title = opening.value and opening.value["title"] and opening.value["link_type"] == "Inline"
        title = _LINK_TITLE.search(self.file.text, last, opening.end) if has_title else None
        if title and not self.is_kept:
            add_string(self.file, Quoted(*title.span(1), Escapes.ENTITIES))

    def _add_image(self, event: Event, description: Sequence[Event]) -> None:
        """An image is no part of its sentence, and its description is a passage of its own."""
        first, last = (description[0].start, description[-1].end) if description else (event.start, event.start)
        if description and not self.is_kept:
            outer, self.flow = self.flow, Flow(self.file, html.escape)
            self.flow.writer = self.write
            context = self._is_row, self._is_definition
            self.read(description)
            if label := self._label(event, first, last):
                self.flow.mark(Role.BREAK, last, event.end, markup=label)
            self.flow.end_passage()
            self.flow, (self._is_row, self._is_definition) = outer, context
        self._add_title(event, last)
        self._mark(Role.POINT, event.start, self._glued(event.end))


def _label_is_text(event: Event) -> bool:
    return bool(event.value) and event.value["link_type"].startswith(("Shortcut", "Collapsed"))


def _partners(events: Sequence[Event]) -> dict[int, int]:
    """Map the number of each start to that of its end, and back."""
    partners, starts = {}, []
    for number, event in enumerate(events):
        if event.kind == "Start":
            starts.append(number)
        elif event.kind == "End":
            partners[number] = start = starts.pop()
            partners[start] = number
    return partners
