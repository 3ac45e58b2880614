"""Markdown: CommonMark with GitHub's extensions, front matter, templates, and HTML that may hold Markdown again."""

import re
from typing import NamedTuple

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats import html
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.html_flow import Flow, tokens_of
from fairseq_docnmt.formats.markdown_events import Event, events_of
from fairseq_docnmt.formats.markdown_writing import spelled, write_markdown
from fairseq_docnmt.text.passage import PassageBuilder, Role
from fairseq_docnmt.text.placeholders import TEMPLATE

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(?![ \t]*\r?\n)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)")
_READ_AS_A_WHOLE = re.compile(rf"{TEMPLATE}|(?<=://)[^\s<>()\[\]`|\\&\"']*[^\W_]")
"""Templates and bare URLs are masked, since CommonMark would take their signs for markup."""
_OWN_LINE = re.compile(r"[ \t>]*(?:\{[:%]|:::|!!!)")
_PAIRS = ("Emphasis", "Strong", "Strikethrough", "Link")


def parse(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages)
    front_matter = _FRONT_MATTER.match(file.text)
    start = front_matter.end() if front_matter else 0
    reader = _Reader(file)
    reader.read(file.text[start:], start)
    reader.note_moved_anchors()
    return file


class _Reader:
    def __init__(self, file: EditedText) -> None:
        self.file, self.flow = file, Flow(file, html.escape)
        self._headings: dict[str, int] = {}
        self._anchors_used: set[str] = set()

    def read(self, text: str, offset: int, is_inside_html: bool = False) -> None:
        masked = _READ_AS_A_WHOLE.sub(lambda found: re.sub(r"[^\w\n{}]|_", "x", found[0]), text)
        lead = "x " * is_inside_html  # So that it is a paragraph, whatever it starts with.
        events = list(events_of(lead + masked, offset - len(lead)))
        ends, starts = {}, []
        for number, event in enumerate(events):
            if event.kind == "Start":
                starts.append(number)
                self.file.limit_nesting(len(starts), event.start)
            elif event.kind == "End":
                ends[starts.pop()] = number
        self._walk(events, ends, range(len(events)), _Text(masked, offset))

    def _walk(self, events: list[Event], ends: dict[int, int], numbers: range, text: "_Text") -> None:
        flow, done = self.flow, numbers.start
        for number in numbers:
            event = events[number]
            if number < done:
                continue
            flow.writer = write_markdown
            if event.kind == "Text":
                self._add_text(event, events[number - 1], text)
            elif event.kind in ("SoftBreak", "HardBreak"):
                self._add_break(event, events[number + 1])
            elif event.kind in ("Code", "InlineMath", "DisplayMath"):
                flow.mark(Role.WORD, event.start, event.end, self.file.text[event.start : event.end])
            elif event.kind == "FootnoteReference":
                flow.mark(Role.POINT, event.start, event.end)
            elif event.kind == "InlineHtml":
                for token in tokens_of(self.file.text[event.start : event.end], event.start):
                    flow.tag(token)
            elif event.kind == "Start" and event.name in (*_PAIRS, "Image"):
                done = ends[number] + 1
                self._add_pair(events, ends, number, text)
            else:
                flow.end_passage()
                if event.kind == "Start" and event.name in ("CodeBlock", "HtmlBlock"):
                    done = ends[number] + 1
                    self._add_html([line for line in events[number:done] if line.kind == "Html"])
                elif event.kind == "Start" and event.name == "Heading" and not event.value["id"]:
                    words = self.file.text[event.start : event.end].strip("#=- \r\n").lower()
                    self._headings[re.sub(r"[^\w -]", "", words).replace(" ", "-")] = len(self.file.findings)

    def _add_text(self, event: Event, previous: Event, text: "_Text") -> None:
        source, start = self.file.text, max(event.start, text.offset)
        value = event.value[start - event.start :]
        if source[start - 1 : start] == "\\" and (previous.kind == "Start" or previous.end < start):
            self.flow.text(value[0], start - 1, start + 1)
            value, start = value[1:], start + 1
        if value:
            is_literal = text.masked[start - text.offset : event.end - text.offset] == value
            self.flow.text(source[start : event.end] if is_literal else value, start, event.end)

    def _add_break(self, event: Event, following: Event) -> None:
        source = self.file.text
        end = following.start if following.kind != "End" else event.end
        end -= source[end - 1] == "\\"
        line_starts = (source.rfind("\n", 0, event.start) + 1, event.end)
        if any(_OWN_LINE.match(source, start) for start in line_starts):
            self.flow.mark(Role.BREAK, event.start, end)
        elif event.kind == "HardBreak":
            self.flow.mark(Role.SPACE, event.start, end)
        else:
            self.flow.text(" ", event.start, end, " ")

    def _add_pair(self, events: list[Event], ends: dict[int, int], number: int, text: "_Text") -> None:
        event, inner, source = events[number], range(number + 1, ends[number]), self.file.text
        kind = event.value["link_type"] if event.value else ""
        end = event.end + 2 * (kind == "Collapsed" and source.startswith("[]", event.end))
        self._anchors_used.add(event.value["dest_url"] if event.value else "")
        if not inner or kind in ("Autolink", "Email"):
            self.flow.mark(Role.WORD if inner else Role.POINT, event.start, end, source[event.start : end])
            return
        first, last = events[inner[0]].start, events[inner[-1]].end
        first -= source[first - 1] == "\\"
        last += 2 * (source.startswith("[]]", last) or source.startswith("[]*", last) or source.startswith("[]_", last))
        # The text of `[name]` is also its label, which must stay.
        label = f"][{' '.join(source[first:last].split())}]" if kind in ("Shortcut", "Collapsed") else None
        if event.name == "Image":
            self.flow.mark(Role.POINT, event.start, end)
            self._add_description(events[inner.start : inner.stop], first, last if label is None else end, label or "")
            return
        self.flow.mark(Role.OPEN, event.start, first, event.name)
        self._walk(events, ends, inner, text)
        self.flow.mark(Role.CLOSE, last, end, event.name, label)

    def _add_description(self, events: list[Event], start: int, end: int, closing: str) -> None:
        if any(event.kind != "Text" for event in events) or self.flow.elements[-1].is_kept:
            return
        builder = PassageBuilder(self.file.line_at(start))
        for event in events:
            written = self.file.text[event.start : event.end]
            builder.add_text(written if len(written) == len(event.value) else event.value, written)
        self.file.add(builder.build(), start, end, lambda new, expand: spelled(new, new.translation, expand) + closing)

    def _add_html(self, lines: list[Event]) -> None:
        if not lines:
            return
        start, flow = lines[0].start, self.flow
        # The marks of a quotation around the block become spaces.
        gaps = [0, *(line.start - before.end for before, line in zip(lines, lines[1:], strict=False))]
        text = "".join(" " * gap + self.file.text[line.start : line.end] for gap, line in zip(gaps, lines, strict=True))
        for token in tokens_of(text, start):
            flow.writer = flow.write_html
            part = text[token.start - start : token.end - start]
            if token.kind != "text":
                flow.tag(token)
            elif flow.elements[-1].holds_markdown and not flow.elements[-1].is_kept and part.strip():
                flow.end_passage()
                self.read(part.strip(), token.start + len(part) - len(part.lstrip()), is_inside_html=True)
            else:
                self._add_html_text(part, token.start)
        flow.end_passage()

    def _add_html_text(self, text: str, start: int) -> None:
        """The line break at either end stays, since the block's extent depends on it."""
        for found in re.finditer(r"^\s*\n\s*|\s*\n\s*$|\S(?:.*\S)?|\s+?(?=\S|$)", text, re.DOTALL):
            if found[0].isspace() and "\n" in found[0]:
                self.flow.mark(Role.SPACE, start + found.start(), start + found.end(), "wrap")
            else:
                self.flow.html_text(found[0], start + found.start())

    def note_moved_anchors(self) -> None:
        findings = list(self.file.findings.values())
        for anchor, number in self._headings.items():
            if f"#{anchor}" in self._anchors_used and number < len(findings):
                problem = f"a link points to #{anchor}, which a renderer makes from this heading's words"
                findings[number].append(Finding("moved-anchor", f"{problem}; give it that id"))


class _Text(NamedTuple):
    masked: str
    offset: int


FORMAT = Format(endings=(".md", ".markdown"), parse=parse)
