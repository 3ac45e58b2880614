"""A run of text with markup inside it: a paragraph, a message, a line.

Each piece of markup is a *mark*, and stands in the text as one private-use character. A translation is a string of the
same kind, with the same characters in other places.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding

MAX_MARKS = 65_000
MAX_NESTING = 256
_FIRST = 0xF0000
MARKS = "\U000f0000-\U000ffffd"
"""The range of marks, for a class of characters in a pattern."""
MARK = re.compile(f"[{MARKS}]")
TEXT_OR_MARK = re.compile(f"[{MARKS}]|[^{MARKS}]+")
PROSE = "prose"
"""The syntax of a document's passages, which are no labels of an app."""

Markup = tuple[str | slice, ...]
"""What a file holds for a mark: text as it is written there, and ranges of the file."""
Expand = Callable[[Markup], str]


class Role(Enum):
    """The values are characters that no format passes on as text. `Passage.shape` shows them in place of marks."""

    WORD = "\x01"
    """The mark takes the place of a word: code, a URL, a placeholder."""
    OPEN = "\x02"
    CLOSE = "\x03"
    POINT = "\x04"
    """The mark lies between words, and is no part of the sentence: an anchor, an image, an emoji."""
    SPACE = "\x05"
    """The mark is a line break inside a sentence."""
    BREAK = "\x06"
    """The mark ends a sentence, and never moves."""


_NO_ROLES = {ord(role.value): "\x1a" for role in Role}


class Mark(NamedTuple):
    role: Role
    markup: Markup
    name: str = ""
    """An opening and a closing mark of one name are a pair. A word's name is its text."""
    partner: str = ""
    """The character of the pair's other mark."""
    is_ordered: bool = False
    """Whether it must keep its place in the order of such marks, as a program fills them in from left to right."""
    examples: tuple[int, ...] = ()
    """For a count, numbers that it may stand for here. The model is shown one, so that the words agree with it."""

    @property
    def is_typed(self) -> bool:
        """Whether it was written as text, unlike a code of the file's own format."""
        return all(isinstance(part, str) for part in self.markup)

    @property
    def typed(self) -> str:
        """Its markup, without any ranges of the file."""
        return "".join(part for part in self.markup if isinstance(part, str))


class Rewriting(NamedTuple):
    """How a message was written, where the model is given it in another form."""

    original: "Passage"
    restore: Callable[[str], str]
    """Puts a translation of that form in the syntax of the original."""


@dataclass(frozen=True, eq=False)
class Passage:
    """Marked text, its place in its file, and its translation once it has one."""

    line: int = 0
    text: str = ""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """Each mark, by its character."""
    spelling: Mapping[int, str] = field(default_factory=dict)
    """By place, the characters that the file writes in another way, such as &amp;."""
    opens_document: bool = False
    is_singular: bool = False
    """Whether its placeholder for a number stands for 1."""
    translation: str = ""
    findings: tuple[Finding, ...] = ()
    syntax: str = ""
    """The syntax that it is known to have, such as `c` or `markdown` from a catalogue's flags."""
    rewriting: Rewriting | None = None

    def shape(self) -> str:
        """Return the text with each mark as the value of its role, for patterns."""
        return MARK.sub(lambda mark: self.marks[mark[0]].role.value, self.text.translate(_NO_ROLES))

    def marking(self, spans: Sequence[tuple[int, int, Role, str]]) -> "Passage":
        """Return a copy with a mark of a role and a name in place of each range. The ranges are in order."""
        if not spans:
            return self
        builder, done = PassageBuilder(self.line, self.marks), 0
        for start, end, role, name in spans:
            builder.copy(self, done, start)
            builder.add_mark(self.as_mark(start, end, role, name))
            done = end
        builder.copy(self, done, len(self.text))
        marked = builder.build()
        return replace(self, text=marked.text, marks=marked.marks, spelling=marked.spelling)

    def as_mark(self, start: int, end: int, role: Role, name: str = "") -> Mark:
        """Return one mark for a range, with any marks that lie in it."""
        is_ordered = any(self.marks[inner].is_ordered for inner in MARK.findall(self.text, start, end))
        return Mark(role, tuple(self._markup_of(start, end)), name, is_ordered=is_ordered)

    def without(self, places: Iterable[int]) -> "Passage":
        """Return a copy that lacks the characters at these places, which are in order."""
        builder, done = PassageBuilder(self.line), 0
        for place in places:
            builder.copy(self, done, place)
            done = place + 1
        builder.copy(self, done, len(self.text))
        shorter = builder.build()
        return replace(self, text=shorter.text, spelling=shorter.spelling)

    def with_findings(self, *findings: Finding) -> "Passage":
        return replace(self, findings=(*self.findings, *findings))

    def write(self, text: str, escape: Callable[[str], str], expand: Expand) -> str:
        """Return marked text as a file holds it. All that is not a mark goes through `escape`."""
        pieces = TEXT_OR_MARK.findall(text)
        return "".join(expand(self.marks[piece].markup) if MARK.match(piece) else escape(piece) for piece in pieces)

    def _markup_of(self, start: int, end: int) -> list[str | slice]:
        found: list[str | slice] = []
        for place, character in enumerate(self.text[start:end], start):
            found += self.marks[character].markup if MARK.match(character) else [self.spelling.get(place, character)]
        return found


class PassageBuilder:
    """Gathers a passage's text and marks, in order."""

    def __init__(self, line: int, marks: Mapping[str, Mark] | None = None) -> None:
        self.line, self._marks = line, dict(marks or {})
        self._parts: list[str] = []
        self._length = 0
        self._spelling: dict[int, str] = {}

    def add_text(self, text: str, written: str | None = None) -> "PassageBuilder":
        """`written` is how the file spells the text, if that differs."""
        if written is not None and written != text and text:
            self._spelling |= dict.fromkeys(range(self._length, self._length + len(text)), "")
            self._spelling[self._length] = written
        self._append(MARK.sub(lambda own: self._new(Mark(Role.WORD, (own[0],))), text))
        return self

    def add(self, role: Role, *markup: str | slice, name: str = "") -> None:
        self.add_mark(Mark(role, markup, name))

    def add_mark(self, mark: Mark) -> str:
        """Add a mark, and return its character."""
        character = self._new(mark)
        self._append(character)
        return character

    def copy(self, passage: Passage, start: int, end: int) -> None:
        """Add a range of the passage whose marks this builder was given."""
        if passage.spelling:
            for place in filter(passage.spelling.__contains__, range(start, end)):
                self._spelling[self._length + place - start] = passage.spelling[place]
        self._append(passage.text[start:end])

    def build(self, *, opens_document: bool = False, is_singular: bool = False, syntax: str = "") -> Passage:
        text = "".join(self._parts)
        return Passage(self.line, text, self._marks, self._spelling, opens_document, is_singular, syntax=syntax)

    def _new(self, mark: Mark) -> str:
        if len(self._marks) == MAX_MARKS:
            raise UserError(f"line {self.line}: a paragraph has more than {MAX_MARKS:,} tags and spans. Split it.")
        character = chr(_FIRST + len(self._marks))
        self._marks[character] = mark
        return character

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)
