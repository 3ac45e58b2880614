"""HTML's tags and text, gathered into passages. Markdown shares this, since it may hold HTML anywhere."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fairseq_docnmt.formats.edited_text import EditedText, Writer
from fairseq_docnmt.formats.html import elements as names
from fairseq_docnmt.formats.html.attributes import Attributes, language_of
from fairseq_docnmt.formats.html.kept import report_kept, report_prose
from fairseq_docnmt.formats.html.templates import Kind, Templates
from fairseq_docnmt.formats.html.text import CONTROL, TextRun
from fairseq_docnmt.formats.html.tokens import Token
from fairseq_docnmt.text.language_names import same_language
from fairseq_docnmt.text.passage import Expand, Passage, Role
from fairseq_docnmt.text.words import has_words

_TAG = re.compile("<[^<>]*>")
_TEXT_FOLLOWS = re.compile(r"[ \t]*[^\s<]")
_LONGEST_NAME = 80


@dataclass(eq=False)
class _Element:
    """An open element, with what it inherits."""

    tag: Token
    is_excluded: bool = False
    """Whether `translate` or a class asks for it to stay."""
    is_code: bool = False
    other_language: str = ""
    holds_markdown: bool = False
    is_preformatted: bool = False
    is_icon: bool = False
    is_island: bool = False
    """Whether the whole element is one mark of the sentence around it. Any text to translate in it has its own run."""
    is_in_sentence: bool = False
    """Whether its start tag has text before it in the passage, or after it on the line."""

    @property
    def name(self) -> str:
        return self.tag.name

    @property
    def is_kept(self) -> bool:
        return self.is_excluded or self.is_code or bool(self.other_language)


class Flow:
    """A flow takes a file's text and tags in order. The caller or a block's tag ends each passage."""

    def __init__(self, file: EditedText, escape: Callable[[str], str], templates: Templates | None = None) -> None:
        """`escape` is for the values of attributes, and for text unless `writer` is replaced."""
        self.file, self.escape, self.templates = file, escape, templates or Templates()
        self.masked = self.templates.masked(file.text)
        self.writer: Writer = self.write_html
        self.elements = [_Element(Token("start", 0, 0))]
        self._attributes = Attributes(file, self.templates, self.masked, escape)
        self._runs = [TextRun(file, self.templates, escape)]
        """The text outside all islands, and that of each open one."""
        self._reached = 0
        self._depth_at_branch: int | None = None

    def write_html(self, passage: Passage, expand: Expand) -> str:
        return self._runs[0].write_html(passage, expand)

    def text(self, text: str, start: int, end: int, written: str | None = None) -> None:
        self._reached = end
        if not self.elements[-1].is_kept:
            self._runs[-1].text(text, start, end, self.file.text[start:end] if written is None else written)

    def html_text(self, text: str, start: int) -> None:
        """Add text as HTML spells it. Each branch of a template's `if` starts with the same elements open."""
        done = start
        for code in self.templates.between(start, start + len(text)):
            if code.kind is Kind.ELSE and (self._depth_at_branch or len(self.elements)) < len(self.elements):
                self._add_text(text[done - start : code.start - start], done)
                self._close_from(self._depth_at_branch or 1, code.start)
                done = code.start
            if code.kind not in (Kind.OUTPUT, Kind.COMMENT):
                self._depth_at_branch = len(self.elements) if code.kind in (Kind.IF, Kind.ELSE) else None
        self._add_text(text[done - start :], done)

    def mark(self, role: Role, start: int, end: int, name: str = "", markup: str | None = None) -> None:
        self._reached = end
        if not self.elements[-1].is_kept:
            self._runs[-1].mark(role, start, end, name, markup)

    def end_passage(self) -> None:
        """End a paragraph, and with it each inline element that was opened in its text and never closed."""
        depth = len(self.elements)
        for place in reversed(range(1, depth)):
            element = self.elements[place]
            if (element.is_in_sentence and not element.holds_markdown) or self._is_endless_code(element):
                depth = place
            elif element.name in names.BLOCKS:
                break
        self._close_from(depth, self._reached)
        for run in reversed(self._runs):
            run.end(self.writer)
        for element in self.elements:
            element.is_island = False
        del self._runs[1:]

    def tag(self, token: Token) -> None:
        if token.kind == "end":
            self._close(token)
        elif token.kind in ("start", "empty"):
            self._open(token)
        elif self._runs[-1].is_open:
            self.mark(Role.POINT, token.start, token.end)
        self._reached = token.end

    def finish(self) -> None:
        self._close_from(1, len(self.file.text))
        self.end_passage()

    def _is_endless_code(self, element: _Element) -> bool:
        return element.name in names.KEPT and self._last_end_tags.get(element.name, -1) < element.tag.start

    @cached_property
    def _last_end_tags(self) -> dict[str, int]:
        return {found[1].lower(): found.start() for found in re.finditer(r"</(\w+)", self.masked)}

    def _add_text(self, text: str, start: int) -> None:
        element, self._reached = self.elements[-1], start + len(text)
        if element.is_kept:
            return
        if not element.is_preformatted or self.templates.between(start, start + len(text)):
            self._runs[-1].html_text(text, start)
            return
        for found in re.finditer(r"(\s{2,}|[\n\t])|\S+(?: \S+)*|\s", text):
            if found[1]:
                self.mark(Role.BREAK, start + found.start(), start + found.end())
            else:
                self._runs[-1].html_text(found[0], start + found.start())

    def _open(self, tag: Token) -> None:
        self._close_from(names.depth_after_start(tag.name, [each.name for each in self.elements]), tag.start)
        if tag.name in names.BLOCKS:
            self._runs[-1].end(self.writer)
        element = self._element(tag, self.elements[-1])
        if not (element.is_excluded or element.other_language or self.elements[-1].is_code and element.is_code):
            self._attributes.translate(tag)
        if not element.is_kept:
            self._attributes.rename_language(tag)
        if tag.kind == "empty":
            if tag.name not in names.BLOCKS:
                self.mark(Role.SPACE if tag.name == "br" else Role.POINT, tag.start, tag.end)
            return
        if self._runs[-1].is_open and names.is_next_label(tag.name, self.masked, tag.start, tag.end):
            self.mark(Role.BREAK, tag.start, tag.start, markup="")
        if element.is_island:
            self._runs.append(TextRun(self.file, self.templates, self.escape))
        elif tag.name not in names.BLOCKS and not element.is_kept:
            self.mark(Role.OPEN, tag.start, tag.end, _name_of_pair(tag))
        self.elements.append(element)
        self.file.limit_nesting(len(self.elements) - 1, tag.start)

    def _element(self, tag: Token, parent: _Element) -> _Element:
        name, attributes = tag.name, tag.attributes
        element = _Element(tag, parent.is_excluded, parent.is_code, parent.other_language)
        element.holds_markdown = attributes.get("markdown", "1" if parent.holds_markdown else "0") != "0"
        element.is_preformatted = parent.is_preformatted or name in ("pre", "textarea")
        element.is_icon = names.is_icon(name, attributes, self.masked, tag.end)
        if name in names.KEPT or element.is_icon or names.is_styled_as_code(name, attributes):
            element.is_code = True
        elif name in names.TEXT_IN_SVG and any(each.name == "svg" for each in self.elements):
            element.is_code = False
        asked = (attributes.get("translate", "inherit") or "yes").lower()
        if asked == "no" or "notranslate" in (attributes.get("class") or "").split():
            element.is_excluded = True
        elif asked == "yes":
            element.is_excluded, element.is_code = False, name in names.NEVER_TEXT or element.is_icon
        if (language := language_of(attributes)) is not None:
            if name == "html":
                self.file.require_source_language(language, tag.start)
            element.other_language = language if self.file.is_other_language(language) or language == "zxx" else ""
        if name not in names.BLOCKS:
            element.is_island = name in names.EMBEDDED or element.is_kept != parent.is_kept
            element.is_in_sentence = self._runs[-1].is_open or bool(_TEXT_FOLLOWS.match(self.masked, tag.end))
        return element

    def _close(self, tag: Token) -> None:
        depth = names.depth_ended_by(tag.name, [each.name for each in self.elements])
        is_inline = depth is not None and tag.name not in names.BLOCKS and not self.elements[depth].is_island
        is_inline &= tag.name != "button"
        if depth is not None and is_inline and any(each.name in names.BLOCKS for each in self.elements[depth:]):
            del self.elements[depth]  # As in a browser, the block inside it stays open.
        elif depth is not None:
            self._close_from(depth + 1, tag.start)
            element = self._pop(tag.start, tag.end)
            if element.is_island or element.is_kept:
                return
        if tag.name in names.BLOCKS:
            self._runs[-1].end(self.writer)
        else:
            self.mark(Role.CLOSE, tag.start, tag.end, _name_of_pair(tag))

    def _close_from(self, depth: int, place: int) -> None:
        """End elements that have no end tag."""
        while len(self.elements) > depth:
            element = self._pop(place, place)
            if element.is_code and not (
                element.is_excluded or self.elements[-1].is_kept or element.name in ("rt", "rp")
            ):
                self._report(element, place, f"a <{element.name}> that is not closed")

    def _pop(self, content_end: int, end: int) -> _Element:
        element = self.elements.pop()
        parent, name = self.elements[-1], element.name
        if element.is_island:
            self._runs.pop().end(self.writer)
            self._mark_island(element, end)
        elif name in names.BLOCKS or element.is_kept != parent.is_kept:
            self._runs[-1].end(self.writer)
        if element.is_excluded or parent.is_kept:
            return element
        language = element.other_language
        if name in names.BLOCKS and language not in ("", "zxx") and not same_language(language, self.file.languages[1]):
            self._report(element, content_end, f"an element whose language is {language}")
        elif element.is_code and (
            name in ("textarea", "span") or re.search("template|html", element.tag.attributes.get("type") or "")
        ):
            report_prose(self.file, element.tag.start, self.masked[element.tag.end : content_end], f"a <{name}>")
        return element

    def _mark_island(self, element: _Element, end: int) -> None:
        start, run = element.tag.start, self._runs[-1]
        if element.is_icon or element.name in names.SHOWN_IN_LINE:
            role = Role.WORD if run.is_mid_sentence(end) else Role.POINT
        else:
            role = Role.POINT if element.name in names.EMBEDDED else Role.WORD
        if role is Role.WORD:
            self.mark(role, start, end, self._words(start, min(end, start + 10 * _LONGEST_NAME))[:_LONGEST_NAME])
        elif run.is_open:
            self.mark(role, start, end)

    def _report(self, element: _Element, end: int, where: str) -> None:
        if has_words(words := self._words(element.tag.end, end)):
            report_kept(self.file, element.tag.start, words, where)

    def _words(self, start: int, end: int) -> str:
        return html.unescape(_TAG.sub("", self.masked[start:end]))


def _name_of_pair(tag: Token) -> str:
    return tag.name if tag.name in names.FORMATTING else CONTROL + tag.name
