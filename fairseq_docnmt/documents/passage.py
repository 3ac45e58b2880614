"""A run of text with markup inside it: a paragraph, a message, a line.

Each piece of markup is a *mark*, and stands in the text as one private-use character. A translation is a string of the
same kind, with the same characters in other places.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from fairseq_docnmt.errors import UserError

MAX_MARKS = 65_000
MAX_NESTING = 256
_FIRST = 0xF0000
MARKS = "\U000f0000-\U000ffffd"
"""For a class of characters in a pattern."""
MARK = re.compile(f"[{MARKS}]")
_TEXT_OR_MARK = re.compile(f"[{MARKS}]|[^{MARKS}]+")

Markup = tuple[str | slice, ...]
"""What a file holds for a mark: text as it is written there, and ranges of the file."""


class Role(Enum):
    """The values are characters that no format passes on as text. `Passage.shape` shows them in place of marks."""

    WORD = "\x01"
    """Takes the place of a word: code, a URL, a placeholder."""
    OPEN = "\x02"
    CLOSE = "\x03"
    POINT = "\x04"
    """Lies between words, and is no part of the sentence: an anchor, an image, an emoji."""
    SPACE = "\x05"
    """A line break inside a sentence."""
    BREAK = "\x06"
    """Ends a sentence, and never moves."""


_NO_ROLES = {ord(role.value): "\x1a" for role in Role}


@dataclass
class Mark:
    role: Role
    markup: Markup
    name: str = ""
    """An opening and a closing mark of one name are a pair. For a word, its text."""
    partner: str = ""
    """The character of the pair's other mark."""


class Passage:
    def __init__(self, line: int) -> None:
        self.line, self.marks = line, list[Mark]()
        self.is_singular = False
        """Whether its placeholder for a number stands for 1."""
        self.translation: str | None = None
        self.warnings: list[str] = []
        self._parts: list[str] = []
        self._length = 0
        self._spelling: dict[int, str] = {}
        """By place, the characters that the file writes in another way, such as &amp;."""

    @property
    def text(self) -> str:
        self._parts = ["".join(self._parts)]
        return self._parts[0]

    @text.setter
    def text(self, text: str) -> None:
        self._parts, self._length, self._spelling = [text], len(text), {}

    def add_text(self, text: str, written: str | None = None) -> None:
        """`written` is how the file spells it, if that differs."""
        if written is not None and written != text and text:
            self._spelling |= dict.fromkeys(range(self._length, self._length + len(text)), "")
            self._spelling[self._length] = written
        self._append(MARK.sub(lambda own: self.new(Role.WORD, own[0]), text))

    def add(self, role: Role, *markup: str | slice, name: str = "") -> None:
        self._append(self.new(role, *markup, name=name))

    def new(self, role: Role, *markup: str | slice, name: str = "") -> str:
        """The character of a further mark."""
        if len(self.marks) == MAX_MARKS:
            raise UserError(f"line {self.line}: a paragraph has more than {MAX_MARKS:,} tags and spans. Split it.")
        self.marks.append(Mark(role, markup, name))
        return chr(_FIRST + len(self.marks) - 1)

    def __getitem__(self, character: str) -> Mark:
        return self.marks[ord(character) - _FIRST]

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    def shape(self, text: str) -> str:
        """`text` with each mark as the value of its role, for patterns."""
        return MARK.sub(lambda mark: self[mark[0]].role.value, text.translate(_NO_ROLES))

    def markup_of(self, start: int, end: int) -> Markup:
        """All that the file holds for a range of the text."""
        found: list[str | slice] = []
        for place, character in enumerate(self.text[start:end], start):
            found += self[character].markup if MARK.match(character) else [self._spelling.get(place, character)]
        return tuple(found)

    def replace(self, spans: list[tuple[int, int, str]]) -> None:
        """Put the character of a mark in place of each range. They are in order, and do not overlap."""
        if not spans:
            return
        text, spelling = self.text, self._spelling
        self.text, done = "", 0
        for start, end, character in [*spans, (len(text), len(text), "")]:
            if spelling:
                shift = self._length - done
                self._spelling |= {place + shift: spelling[place] for place in range(done, start) if place in spelling}
            self._append(text[done:start] + character)
            done = end

    def pair_up(self) -> None:
        """A mark that has no partner, or whose pair crosses another, becomes a break."""
        waiting: list[str] = []
        halves = [character for character in MARK.findall(self.text) if self[character].role in (Role.OPEN, Role.CLOSE)]
        for character in halves:
            mark = self[character]
            if mark.role is Role.OPEN:
                waiting = [*waiting[1 - MAX_NESTING :], character]
            elif opening := next((other for other in reversed(waiting) if self[other].name == mark.name), None):
                mark.partner, self[opening].partner = opening, character
                del waiting[waiting.index(opening) :]
        for character in halves:
            if not self[character].partner:
                self[character].role = Role.BREAK

    def write(self, text: str, escape: Callable[[str], str], expand: Callable[[Markup], str]) -> str:
        """`text` as a file holds it. All that is not a mark goes through `escape`."""
        return "".join(expand(self[p].markup) if MARK.match(p) else escape(p) for p in pieces_of(text))


def pieces_of(text: str) -> list[str]:
    """Each mark, and each run of text between marks."""
    return _TEXT_OR_MARK.findall(text)
