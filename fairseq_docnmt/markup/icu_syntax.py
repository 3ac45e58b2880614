"""Reading ICU MessageFormat: its syntax becomes marks, and its plurals and selections a tree."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from math import prod
from typing import NamedTuple

from fairseq_docnmt.text.passage import MARK, Passage, PassageBuilder, Role

PLURALS = ("plural", "selectordinal")
CATEGORIES = ("zero", "one", "two", "few", "many", "other")
MAX_DEPTH = 20
_SPACE = rf"[\s{Role.SPACE.value}{Role.BREAK.value}]"
"""A file's line breaks and tabs are marks, and may stand wherever the syntax allows a space."""
_NAME = r"[\w.$-]+"
_HAS_BRANCHES = re.compile(
    rf"\{{{_SPACE}*{_NAME}{_SPACE}*,{_SPACE}*"
    rf"(?:(?i:plural|select|selectordinal|choice){_SPACE}*(?:[,}}]|[=\w]+{_SPACE}*\{{)|\w+,{_SPACE}*[=\w]+{_SPACE}*\{{)"
)
_HAS_QUOTING = re.compile(r"\w''\w")
_ANGULAR = re.compile(r"\{\s*VAR_(?:PLURAL|SELECT)")
_HEAD = re.compile(
    rf"\{{{_SPACE}*(?P<name>{_NAME}){_SPACE}*,{_SPACE}*(?P<kind>plural|selectordinal|select|choice){_SPACE}*,"
    rf"(?:{_SPACE}*offset:{_SPACE}*(?P<offset>\d{{1,6}}))?"
)
_ARGUMENT = re.compile(
    rf"\{{\{{[^{{}}]*\}}\}}|\{{{_SPACE}*{_NAME}{_SPACE}*(?:,{_SPACE}*(?!plural|select|choice)\w+{_SPACE}*(?:,[^{{}}]*)?)?\}}"
)
_SELECTOR = re.compile(rf"{_SPACE}*(?P<selector>=-?\d{{1,9}}(?:\.\d+)?|[\w.-]+){_SPACE}*\{{")
_LIMIT = re.compile(rf"\|?{_SPACE}*(?P<selector>-?(?:[\d.]+|∞){_SPACE}*[#<≤])")
_END = re.compile(rf"{_SPACE}*\}}")
_SIGN = re.compile(r"['{}#|]")
_QUOTED = re.compile(r"'(?:[^']|'')*'(?!')")
_QUOTED_TAG = re.compile(r"'<[^'<>{}]*>'")


class MalformedMessage(Exception):
    """A message starts as ICU's do, but breaks its grammar."""


class Part(Enum):
    HEAD = auto()
    """`{count, plural,`"""
    OPENING = auto()
    """` one {`"""
    CLOSING = auto()
    END = auto()
    POUND = auto()
    """`#`, which stands for the number of a plural."""


class Argument(NamedTuple):
    name: str
    kind: str
    offset: int = 0


class Token(NamedTuple):
    """What a mark means to ICU."""

    part: Part
    argument: Argument
    selector: str = ""
    container: Argument | None = None
    """For a `#`, the argument in whose branch it was written."""


@dataclass(frozen=True)
class Branch:
    selector: str
    opening: str
    content: list["Node"]
    closing: str
    examples: tuple[int, ...] = ()
    """Numbers for which a plural chooses this branch."""


@dataclass(frozen=True, eq=False)
class Choice:
    """An argument with branches. `head` and `end` are its marks."""

    argument: Argument
    head: str
    branches: list[Branch] = field(default_factory=list)
    end: str = ""

    @cached_property
    def readings(self) -> int:
        return sum(count_readings(branch.content) for branch in self.branches)


Node = str | Choice


@dataclass(frozen=True)
class Message:
    """A passage whose ICU syntax is marks, and whose text has lost its quoting."""

    passage: Passage
    tokens: dict[str, Token]
    has_quoting: bool
    """Angular has none, and shows every apostrophe."""
    doubles_apostrophes: bool


def has_branches(passage: Passage) -> bool:
    return "{" in passage.text and bool(_HAS_BRANCHES.search(passage.shape()))


def is_icu(passage: Passage) -> bool:
    """Whether it has a plural or a selection, or arguments and an apostrophe that is doubled for their sake."""
    return has_branches(passage) or bool(_HAS_QUOTING.search(passage.text) and _ARGUMENT.search(passage.text))


def count_readings(nodes: list[Node]) -> int:
    """Return in how many ways the branches can be combined."""
    return prod(node.readings for node in nodes if isinstance(node, Choice))


def all_text(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, str):
            yield node
        else:
            for branch in node.branches:
                yield from all_text(branch.content)


def tree_of(text: str, tokens: Mapping[str, Token]) -> list[Node]:
    """Return the tree of marked text. That may be a translation, since the marks of the syntax never move."""
    contents: list[list[Node]] = [[]]
    openings, branches, done = list[str](), list[list[Branch]](), 0
    for mark in MARK.finditer(text):
        token = tokens.get(mark[0])
        if token is None or token.part is Part.POUND:
            continue
        if done < mark.start() and token.part in (Part.HEAD, Part.CLOSING):
            contents[-1].append(text[done : mark.start()])
        done = mark.end()
        if token.part is Part.HEAD:
            openings.append(mark[0])
            branches.append([])
        elif token.part is Part.OPENING:
            openings.append(mark[0])
            contents.append([])
        elif token.part is Part.CLOSING:
            opening = openings.pop()
            branches[-1].append(Branch(tokens[opening].selector, opening, contents.pop(), mark[0]))
        else:
            contents[-1].append(Choice(token.argument, openings.pop(), branches.pop(), mark[0]))
    return [*contents[0], text[done:]]


def read_message(passage: Passage) -> Message:
    reader = _Reader(passage)
    reader.read_text([])
    if reader.place < len(passage.text):
        raise MalformedMessage("a } closes nothing")
    built = reader.builder.build()
    marked = replace(passage, text=built.text, marks=built.marks, spelling=built.spelling)
    return Message(marked, reader.tokens, reader.has_quoting, reader.has_quoting and "''" in passage.text)


class _Reader:
    def __init__(self, passage: Passage) -> None:
        self.passage, self.shape, self.place = passage, passage.shape(), 0
        self.builder, self.tokens = PassageBuilder(passage.line, passage.marks), dict[str, Token]()
        self.has_quoting = not _ANGULAR.search(passage.text)

    def read_text(self, enclosing: list[Argument]) -> None:
        """Read up to the end of a branch, or of the message."""
        plural = next((argument for argument in reversed(enclosing) if argument.kind in PLURALS), None)
        kind = enclosing[-1].kind if enclosing else ""
        while sign := _SIGN.search(self.shape, self.place):
            self._copy(sign.start())
            if sign[0] == "}" or (sign[0] == "|" and kind == "choice"):
                return
            if sign[0] == "{":
                self._read_argument(enclosing)
            elif sign[0] == "'" and self.has_quoting:
                self._read_apostrophe(kind)
            elif sign[0] == "#" and plural:
                self._mark(sign.end(), Role.WORD, Token(Part.POUND, plural, container=enclosing[-1]))
            else:
                self._copy(sign.end())
        self._copy(len(self.shape))

    def _read_apostrophe(self, kind: str) -> None:
        following = self.shape[self.place + 1 : self.place + 2]
        is_special_here = (following == "#" and kind in PLURALS) or (following == "|" and kind == "choice")
        if following == "'":
            self._copy(self.place + 1)
            self.place += 1
        elif tag := _QUOTED_TAG.match(self.shape, self.place):
            self._mark(tag.end(), Role.WORD)
        elif following not in ("{", "}") and not is_special_here:
            self._copy(self.place + 1)
        elif not (quoted := _QUOTED.match(self.shape, self.place)):
            raise MalformedMessage(f"the apostrophe before {following} starts a quotation that never ends")
        elif following == "#" and "'" not in quoted[0][1:-1]:  # It may move to a branch where it needs no quotes.
            self.place += 1
            self._copy(quoted.end() - 1)
            self.place += 1
        else:
            self._mark(quoted.end(), Role.WORD)

    def _read_argument(self, enclosing: list[Argument]) -> None:
        if simple := _ARGUMENT.match(self.shape, self.place):
            self._mark(simple.end(), Role.WORD)
            return
        head = _HEAD.match(self.shape, self.place)
        if head is None:
            raise MalformedMessage("a { starts no argument of a known type")
        if len(enclosing) == MAX_DEPTH:
            raise MalformedMessage(f"arguments are nested more than {MAX_DEPTH} deep")
        argument = Argument(head["name"], head["kind"], int(head["offset"] or 0))
        self._mark(head.end(), Role.BREAK, Token(Part.HEAD, argument))
        selectors = list[str]()
        while not (end := _END.match(self.shape, self.place)):
            selectors.append(self._read_branch([*enclosing, argument]))
        self._mark(end.end(), Role.BREAK, Token(Part.END, argument))
        needs_other = self.has_quoting and argument.kind != "choice"
        if not selectors or (needs_other and "other" not in selectors):
            raise MalformedMessage(f"`{argument.name}` has no branch `other`")
        if len(set(selectors)) < len(selectors):
            raise MalformedMessage(f"`{argument.name}` has a branch twice")

    def _read_branch(self, enclosing: list[Argument]) -> str:
        argument = enclosing[-1]
        has_braces = argument.kind != "choice"
        opening = (_SELECTOR if has_braces else _LIMIT).match(self.shape, self.place)
        if opening is None:
            raise MalformedMessage(f"`{argument.name}` needs a branch or its closing }}")
        self._mark(opening.end(), Role.BREAK, Token(Part.OPENING, argument, opening["selector"]))
        self.read_text(enclosing)
        if self.place == len(self.shape):
            raise MalformedMessage(f"a branch of `{argument.name}` is never closed")
        self._mark(self.place + has_braces, Role.BREAK, Token(Part.CLOSING, argument))
        return opening["selector"]

    def _copy(self, end: int) -> None:
        self.builder.copy(self.passage, self.place, end)
        self.place = end

    def _mark(self, end: int, role: Role, token: Token | None = None) -> None:
        name = self.passage.text[self.place : end] if role is Role.WORD else ""
        character = self.builder.add_mark(self.passage.as_mark(self.place, end, role, MARK.sub(" ", name)))
        if token:
            self.tokens[character] = token
        self.place = end
