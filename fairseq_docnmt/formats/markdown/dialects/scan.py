"""A page that is being searched for syntax, and the pieces of syntax that have been found in it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from fairseq_docnmt.formats.markdown.dialects.quoted import Quoted
from fairseq_docnmt.text.passage import Role

FILLER = "%"
"""Stands for masked syntax. To CommonMark it is punctuation that means nothing."""
BLANK_LINE = r"\n[ \t>]*\r?(?=\n)"
REST_IS_BLANK = re.compile(r"[ \t]*\r?(?=\n|\Z)")


class Kind(Enum):
    SPAN = auto()
    """Belongs to a sentence: mathematics, an icon, a template's value."""
    BLOCK = auto()
    """Is no part of a sentence when it has a line to itself: a shortcode, a template's logic."""
    ATTRIBUTES = auto()
    COMMENT = auto()
    ANCHOR = auto()
    ELEMENT = auto()
    """A tag of plain HTML."""
    COMPONENT = auto()
    """A tag of JSX, or one that holds a template."""


class Syntax(NamedTuple):
    """A range of the page that is not prose."""

    start: int
    end: int
    role: Role | None = None
    """The role of its mark, or None if it lies between passages."""
    kind: Kind = Kind.SPAN
    name: str = ""
    strings: tuple[Quoted, ...] = ()
    """The strings in it that a reader sees."""
    problem: str = ""
    """Why prose in it is not translated."""
    nesting: int = 0
    """1 if it opens a container, and -1 if it closes one."""
    parts: tuple["Syntax", ...] = ()
    """The pieces that together fill a line."""


class Scan:
    """The state of one pass over a page. A rule looks at a place, notes what it finds, and returns where to go on."""

    def __init__(self, text: str, is_mdx: bool, has_word_callouts: bool) -> None:
        self.text, self.is_mdx, self.has_word_callouts = text, is_mdx, has_word_callouts
        self.found: list[Syntax] = []
        self.masks: dict[int, str] = {}
        """By place, what the CommonMark parser sees where that is not the default."""
        self.labels: set[str] = set()
        self.abbreviations: set[str] = set()
        self.has_snippets = False
        self.line_start = self.content_start = 0
        """Where the current line starts, and where it does after its indentation and its containers' marks."""
        self.planned: dict[int, Syntax] = {}
        """Syntax further on, by its start, such as the sign that closes a pair."""
        self.open_tags: dict[str, list[int]] = defaultdict(list)
        self.unclosed_fences: set[tuple[str, int, int]] = set()
        self.unclosed_brackets = 0
        self._places: dict[str, dict[str, list[tuple[int, int]]]] = {}

    def add(self, syntax: Syntax) -> int:
        self.found.append(syntax)
        return syntax.end

    def plan(self, syntax: Syntax) -> None:
        self.planned[syntax.start] = syntax

    def next_match(self, pattern: str, place: int, name: str = "") -> tuple[int, int] | None:
        """Return the range of the next match whose group, if the pattern has one, is `name`. One search serves all."""
        if pattern not in self._places:
            self._places[pattern] = defaultdict(list)
            for found in re.finditer(pattern, self.text):
                self._places[pattern][found[1] if found.re.groups else ""].append(found.span())
        ranges = self._places[pattern].get(name, [])
        number = bisect_left(ranges, (place, 0))
        return ranges[number] if number < len(ranges) else None

    def next_in_paragraph(self, pattern: str, place: int, name: str = "") -> tuple[int, int] | None:
        found = self.next_match(pattern, place, name)
        return found if found and found[0] < self.paragraph_end(place) else None

    def follows_word(self, place: int) -> bool:
        return bool(re.fullmatch(r"[^\W_]\s", self.text[max(0, place - 2) : place]))

    def paragraph_end(self, place: int) -> int:
        found = self.next_match(BLANK_LINE, place)
        return found[0] if found else len(self.text)

    def line_end(self, place: int) -> int:
        found = self.next_match(r"\r?\n", place)
        return found[0] if found else len(self.text)


Rule = tuple[re.Pattern[str], Callable[[Scan, re.Match[str]], int | None]]


def label_key(label: str) -> str:
    """Return a link's label as references are matched: without case, line breaks or the marks of a quotation."""
    return one_line(label).casefold()


def one_line(text: str) -> str:
    return " ".join(re.sub(r"\n[ \t>]*", " ", text).split())
