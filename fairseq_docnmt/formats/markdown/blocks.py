"""The blocks of a Markdown page: paragraphs, headings, and indented text, which may be code or prose."""

import re
from collections.abc import Iterator, Sequence

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.html.kept import report_kept
from fairseq_docnmt.formats.markdown.anchors import Anchors, Heading
from fairseq_docnmt.formats.markdown.dialects.page import Page
from fairseq_docnmt.formats.markdown.dialects.prose import has_sentence, reads_as_prose
from fairseq_docnmt.formats.markdown.dialects.scan import BLANK_LINE, Kind
from fairseq_docnmt.formats.markdown.events import Event, events_in
from fairseq_docnmt.formats.markdown.inlines import PAIRS, InlineReader
from fairseq_docnmt.text.passage import Role

_BLANK_LINE = re.compile(BLANK_LINE)
_TIGHT_TITLE = re.compile(r"#[^ \t#]\w")
_LINE = re.compile(r"([ \t]*)[^\n]*\n?")
_ATTRIBUTES_OF_AN_ICON = re.compile(r"(?<=:)\{.*")
_HOLDS_ANY_BLOCKS = ("div", "details", "section", "article", "aside", "blockquote", "main")
_AFTER_WORDS = (Kind.ATTRIBUTES, Kind.ANCHOR, Kind.COMMENT)
_TAGS = (Kind.ELEMENT, Kind.COMPONENT)


class BlockReader:
    """Finds the blocks that hold prose, and has an `InlineReader` read each."""

    def __init__(self, file: EditedText, page: Page, anchors: Anchors) -> None:
        self._file, self._page, self._anchors = file, page, anchors
        self._inlines = InlineReader(file, page)
        self._depth = 0

    def read_page(self, start: int) -> None:
        self._read([(start, len(self._file.text))])
        self._inlines.flow.finish()

    def _read(self, ranges: Sequence[tuple[int, int]]) -> None:
        """Read the Markdown that some ranges of the page make together."""
        for block, inner in self._blocks(ranges):
            if block.name == "CodeBlock":
                if block.value == "Indented":
                    self._read_indented(inner)
            elif block.name == "Heading":
                self._read_heading(block, inner)
            elif inner and block.name != "HtmlBlock":
                self._inlines.read(inner)
            self._inlines.flow.end_passage()

    def _blocks(self, ranges: Sequence[tuple[int, int]]) -> Iterator[tuple[Event, list[Event]]]:
        """Yield each run of inline events, with the event that comes before it."""
        block, inner = Event("", "", None, 0, 0), list[Event]()
        for event in events_in(self._page.masked, ranges, self._is_link):
            if event.kind in ("Rule", "TaskListMarker") or event.name not in ("", *PAIRS):
                yield block, inner
                block, inner = event if event.kind == "Start" else event._replace(name=""), []
            else:
                inner.append(event)
            self._depth += (event.kind == "Start") - (event.kind == "End")
            self._file.limit_nesting(self._depth, event.start)

    def _is_link(self, kind: str, start: int, end: int) -> bool:
        """A plugin or an included file may define a label. Only `[words]` by themselves are as likely to be text."""
        page, written = self._page, self._file.text[start:end].removeprefix("!")
        if kind != "Shortcut":
            return not written.rpartition("[")[2].startswith("^")
        return page.may_define(written[1:-1]) or page.is_span(start, end) or bool(page.end_of_spaced_label(start, end))

    def _read_heading(self, block: Event, inner: list[Event]) -> None:
        inlines = self._inlines
        syntax = self._page.syntax_at(block.start)
        if syntax and syntax.role is None:  # A line of syntax is masked as a heading.
            inlines.add_syntax(syntax)
            if inner:
                inlines.read(inner)
            for closing in self._page.syntax_in(syntax.end, block.end):
                if closing.role is None:
                    inlines.add_syntax(closing)
            return
        if inner and block.value["level"] == "H1" and _TIGHT_TITLE.match(self._file.text, block.start):
            inner[0] = inner[0]._replace(start=block.start + 1)  # Its first letter was masked as a space.
        end = self._end_of_words(inner)
        words = [event._replace(end=min(event.end, end)) for event in inner if event.start < end]
        if not words:
            return
        level = int(block.value["level"][1])
        heading = Heading(
            level, self._seen_text(words), block.start, end, block.end, self._is_filled_in(block.start, end)
        )
        inlines.read(words, keeps_lines=True)  # To Python-Markdown, two lines above dashes are a paragraph.
        count = len(self._file.findings)
        inlines.flow.writer = self._anchors.keeping(heading, inlines.write)
        inlines.flow.end_passage()
        inlines.flow.writer = inlines.write
        if len(self._file.findings) > count:
            self._anchors.watch(next(reversed(self._file.findings)), heading)

    def _is_filled_in(self, start: int, end: int) -> bool:
        words = [syntax for syntax in self._page.syntax_in(start, end) if syntax.role in (Role.WORD, Role.BREAK)]
        return any(self._file.text.startswith(("{{", "{%"), word.start) for word in words)

    def _end_of_words(self, inner: list[Event]) -> int:
        """Return where a heading's text ends, before its attributes, anchors and comments."""
        if not inner:
            return 0
        text, end = self._file.text, inner[-1].end
        while end > inner[0].start and (syntax := self._page.syntax_at(end - 1)) and syntax.kind in _AFTER_WORDS:
            is_of_a_link = text.startswith("{", syntax.start) and text[syntax.start - 1] in ")]"
            if is_of_a_link and not text.startswith("{#", syntax.start):
                break
            end = syntax.start
            while text[end - 1] in " \t":
                end -= 1
        return end

    def _seen_text(self, events: list[Event]) -> str:
        """Return a heading's text as generators make anchors from it: with code, but without tags or images."""
        text, parts, image_end = self._file.text, [], 0
        for event in events:
            if event.name == "Image":
                image_end = max(image_end, event.end)
            elif event.end <= image_end:
                continue
            elif event.kind == "Code":
                parts.append(text[event.start : event.end].strip("`").strip())
            elif event.kind == "SoftBreak":
                parts.append(" ")
            elif event.kind == "Text":
                parts.append(event.value or self._without_tags(event.start, event.end))
        return "".join(parts)

    def _without_tags(self, start: int, end: int) -> str:
        text, parts = self._file.text, []
        for syntax in self._page.syntax_in(start, end):
            parts.append(text[start : syntax.start])
            if syntax.kind is Kind.SPAN and syntax.role in (Role.WORD, Role.POINT):
                parts.append(syntax.name or _ATTRIBUTES_OF_AN_ICON.sub("", text[syntax.start : syntax.end]))
            start = syntax.end
        return "".join(parts) + text[start:end]

    def _read_indented(self, lines: list[Event]) -> None:
        text, start, end = self._file.text, lines[0].start, lines[-1].end
        if self._is_prose(start, end):
            self._depth += 1
            self._read(self._dedented(lines))
            self._depth -= 1
        elif not self._inlines.is_kept and has_sentence(text, start, end) and reads_as_prose(text, start, end):
            report_kept(self._file, start, text[start:end], "a block that is indented as code")

    def _is_prose(self, start: int, end: int) -> bool:
        """MDX has no indented code, and the content of a tag is often indented only to be tidy."""
        text, inlines = self._file.text, self._inlines
        if self._page.is_mdx:
            return True
        last = inlines.last_syntax
        if last.kind in _TAGS and not _BLANK_LINE.search(text, last.end, start):
            return True
        if text.startswith(("```", "~~~"), start):  # Python-Markdown may have it in a list.
            return True
        if not inlines.containers:
            return False
        parent = inlines.containers[-1]
        if parent.kind in _TAGS and parent.name not in _HOLDS_ANY_BLOCKS:
            return True
        first = next(self._page.syntax_in(start, end), None)
        starts_with_syntax = first is not None and not text[start : first.start].strip()
        return starts_with_syntax or reads_as_prose(text, start, end)

    def _dedented(self, lines: list[Event]) -> list[tuple[int, int]]:
        """Return the ranges of an indented block, without as much more indentation as its first line has."""
        masked, ranges = self._page.masked, []
        indent = None
        for event in lines:
            for line in _LINE.finditer(masked, event.start, event.end):
                indent = len(line[1]) if indent is None else indent
                if line[0]:
                    ranges.append((line.start() + min(indent, len(line[1])), line.end()))
        return [(start, end) for start, end in ranges if start < end]
