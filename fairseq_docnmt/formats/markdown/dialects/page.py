"""One pass over a page finds its syntax, and masks it with text of the same length."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from fairseq_docnmt.formats.markdown.dialects.lines import LINE_RULES
from fairseq_docnmt.formats.markdown.dialects.scan import FILLER, REST_IS_BLANK, Kind, Rule, Scan, Syntax, label_key
from fairseq_docnmt.formats.markdown.dialects.scripts import EXPRESSION_RULE
from fairseq_docnmt.formats.markdown.dialects.spans import BRACE_RULES, SPAN_RULES
from fairseq_docnmt.formats.markdown.dialects.tags import TAG_RULES
from fairseq_docnmt.formats.markdown.dialects.templates import TEMPLATE_RULES
from fairseq_docnmt.text.passage import Role

_RULES = {**SPAN_RULES, "<": TAG_RULES, "{": [*TEMPLATE_RULES, *BRACE_RULES, EXPRESSION_RULE]}
_SIGN = re.compile(f'[{re.escape("".join(_RULES))}\\]\\-"\\r\\n]')
"""Where a rule, a line or planned syntax may start."""
_FOREIGN_ITEM = r"(?<![^\s>])(?::|(?:[a-z#]|[ivx]{2,4})[.)]|[A-Z]\)|[A-Z]\.(?=  ))"
"""Starts a definition, or an item of a list with letters."""
_CONTAINER_MARKS = re.compile(
    rf"(?:[ \t]*(?:>|(?:[-*+]|\d{{1,9}}[.)]|\[\^[^\s\]]+\]:|{_FOREIGN_ITEM})(?=[ \t]))){{0,300}}[ \t]*"
)
_UNFINISHED_LINE = re.compile(r"[ \t>]*[^#\n]*[\w,`*_)\]][ \t]*\r?\n")
_NEXT_LETTER = re.compile(r"[ \t]*\r?\n[ \t>]*(.)")
_SPACED_LABEL = re.compile(r"(?: |[ \t]*\r?(\n)[ \t>]*)\[(?![\^!])([^\[\]\n]+)\](?![(\[])")
_LONGEST_LINE = 1000


class Page:
    """A page's syntax, in order, and the text that a CommonMark parser is given."""

    def __init__(self, text: str, start: int, *, is_mdx: bool, has_word_callouts: bool) -> None:
        self._scan = scan = Scan(text, is_mdx, has_word_callouts)
        self.is_mdx, self.abbreviations = is_mdx, scan.abbreviations
        content_starts = _search(scan, start)
        self.syntax = list(_with_lines_joined(scan, content_starts))
        self.masked = _masked(scan, self.syntax)
        self._ends = [syntax.end for syntax in self.syntax]

    def syntax_in(self, start: int, end: int) -> Iterator[Syntax]:
        """Yield the syntax that overlaps a range."""
        for number in range(bisect_right(self._ends, start), len(self.syntax)):
            if self.syntax[number].start >= end:
                return
            yield self.syntax[number]

    def syntax_at(self, place: int) -> Syntax | None:
        return next(self.syntax_in(place, place + 1), None)

    def may_define(self, label: str) -> bool:
        """Whether a label has a definition here, or may have one in a file that the page includes."""
        return label_key(label) in self._scan.labels or (self._scan.has_snippets and len(label) > 2)

    def is_span(self, start: int, end: int) -> bool:
        """Whether words in brackets are no link, but have attributes, as in Pandoc's `[words]{.class}`."""
        following = self.syntax_at(end)
        has_attributes = following is not None and following.kind is Kind.ATTRIBUTES
        return has_attributes and not self.may_define(self._scan.text[start + 1 : end - 1])

    def end_of_spaced_label(self, start: int, end: int) -> int | None:
        """Python-Markdown and kramdown read `[words] [label]` as one link. Return its end, if the range starts one."""
        label = _SPACED_LABEL.match(self._scan.text, end)
        if label is None:
            return None
        is_wrapped, is_defined = bool(label[1]), label_key(label[2]) in self._scan.labels
        if label_key(self._scan.text[start + 1 : end - 1]) in self._scan.labels:
            return None
        return label.end() if is_defined or (is_wrapped and " " not in label[2]) else None


def _search(scan: Scan, place: int) -> dict[int, int]:
    """Apply the rules from left to right. Return the start of each line, by the start of its content."""
    text, content_starts = scan.text, {}
    is_line_start = True
    while place < len(text):
        if is_line_start:
            _enter_line(scan, place)
            content_starts[scan.content_start] = scan.line_start
            place = scan.content_start
            place = place if place in scan.planned else _applied(LINE_RULES, scan, place) or place
        sign = _SIGN.search(text, place)
        if sign is None:
            break
        place, is_line_start = sign.start(), False
        if place in scan.planned:
            place = scan.add(scan.planned.pop(place))
        else:
            is_line_start = sign[0] == "\n"
            place = _applied(_RULES.get(sign[0], ()), scan, place) or place + 1
    return content_starts


def _enter_line(scan: Scan, place: int) -> None:
    """Pass the marks of a line's containers. Those that CommonMark lacks are masked as a list's dash."""
    marks = _CONTAINER_MARKS.match(scan.text, place)
    assert marks, "the pattern matches nothing too"
    scan.line_start, scan.content_start = marks.span()
    for mark in re.finditer(_FOREIGN_ITEM, marks[0]):
        scan.masks[place + mark.start()] = "-".ljust(len(mark[0]))


def _applied(rules: Sequence[Rule], scan: Scan, place: int) -> int | None:
    for pattern, act in rules:
        if (found := pattern.match(scan.text, place)) and (end := act(scan, found)) is not None:
            return end
    return None


def _with_lines_joined(scan: Scan, content_starts: dict[int, int]) -> Iterator[Syntax]:
    """Make one piece, which lies between passages, of the syntax that has a line to itself."""
    last_block_end = -1
    for run in _runs(scan):
        start, end = run[0].start, run[-1].end
        fills_line = start in content_starts and REST_IS_BLANK.match(scan.text, end)
        if fills_line and (len(run) > 1 or run[0].role):
            line_start = content_starts[start]
            if not _is_inside_sentence(scan, run, line_start, last_block_end):
                run = [Syntax(start, end, parts=tuple(run))]
        if run[-1].role is None:
            last_block_end = end
        yield from run


def _runs(scan: Scan) -> Iterator[list[Syntax]]:
    """Group the pieces that have only spaces between them. Neighbouring components are no single sentence."""
    run: list[Syntax] = []
    for syntax in scan.found:
        if run and (run[-1].role is None or scan.text[run[-1].end : syntax.start].strip(" \t")):
            yield run
            run = []
        if run and syntax.kind is run[-1].kind is Kind.COMPONENT and (run[-1].nesting, syntax.nesting) == (-1, 1):
            run[-1], syntax = run[-1]._replace(role=Role.BREAK), syntax._replace(role=Role.BREAK)
        run.append(syntax)
    if run:
        yield run


def _is_inside_sentence(scan: Scan, run: list[Syntax], line_start: int, last_block_end: int) -> bool:
    """Whether a line of syntax is only where a wrapped sentence happens to break."""
    kinds = {syntax.kind for syntax in run}
    if not kinds <= {Kind.SPAN, Kind.ELEMENT} or any(syntax.role is Role.BREAK for syntax in run):
        return False
    previous_start = scan.text.rfind("\n", 0, max(0, line_start - 1)) + 1
    previous = scan.text[previous_start:line_start][-_LONGEST_LINE:]
    is_awaited = last_block_end < previous_start and bool(_UNFINISHED_LINE.fullmatch(previous))
    following = _NEXT_LETTER.match(scan.text, run[-1].end)
    goes_on = following is not None and following[1].islower()
    if Kind.ELEMENT in kinds:
        return is_awaited and goes_on and not scan.is_mdx
    return is_awaited or goes_on


def _masked(scan: Scan, found: list[Syntax]) -> str:
    characters = list(scan.text)
    for syntax in found:
        length = syntax.end - syntax.start
        characters[syntax.start : syntax.end] = FILLER * length if syntax.role else "#".ljust(length)
    for place, mask in scan.masks.items():
        characters[place : place + len(mask)] = mask
    return "".join(characters)
