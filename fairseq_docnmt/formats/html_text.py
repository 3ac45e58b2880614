"""A run of HTML's text, with its entities, tags and template code, on its way to becoming a passage."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText, Writer
from fairseq_docnmt.formats.html_templates import Code, Kind, Templates
from fairseq_docnmt.text.passage import MARK, Expand, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import has_words

CONTROL = "control "
"""Starts the name of the tags of a link, a button or the like, which may or may not be part of a sentence."""

_ENTITY = re.compile(r"(&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});?)")
_GOES_ON = re.compile(r"[\w,'’\"“«(\x01]\s*$")
_CONTINUATION = re.compile(r"\s*(?:[,.!?:;)'’]|(?P<letter>[^\W\d_])|[\d\x01])")
_UNSEEN = dict.fromkeys(ord(role.value) for role in (Role.OPEN, Role.CLOSE, Role.POINT))
_NEW_LINE_OF_TEXT = re.compile(r"[ \t\r]*\n\s*(\w)")
_ENDS_A_SENTENCE = re.compile(r"[.!?]\s*$")
_TRIMS_SPACE = re.compile(r"^(?:\{[{%]|<%)[-~]|[-~](?:[%}]\}|%>)$")
_PLURAL_ENDING = re.compile(r"\|\s*pluralize\b")
_LONGEST_CONDITION = 12
_NEARBY = 80


class TextRun:
    """Gathers text and marks until `end` makes a passage of them."""

    def __init__(self, file: EditedText, templates: Templates, escape: Callable[[str], str]) -> None:
        self.file, self.templates, self.escape = file, templates, escape
        self._builder: PassageBuilder | None = None
        self._start = self._end = 0
        self._last_words = ""

    @property
    def is_open(self) -> bool:
        return self._builder is not None

    def write_html(self, passage: Passage, expand: Expand) -> str:
        # Where the source spells one of these as a reference, the sign itself would be template code.
        spelled = {passage.text[place] for place in passage.spelling} & set("{}@")
        references = {ord(sign): f"&#{ord(sign)};" for sign in spelled}
        return passage.write(passage.translation, lambda text: self.escape(text).translate(references), expand)

    def text(self, text: str, start: int, end: int, written: str) -> None:
        self._reach(start, end).add_text(text, written)
        self._last_words = text if text.strip() else self._last_words

    def mark(self, role: Role, start: int, end: int, name: str = "", markup: str | None = None) -> None:
        self._reach(start, end).add(role, slice(start, end) if markup is None else markup, name=name)
        if role in (Role.WORD, Role.BREAK):
            self._last_words = role.value

    def is_mid_sentence(self, place: int) -> bool:
        """Whether a sentence has begun, and goes on at this place in the file."""
        return _goes_on(self._last_words) and _continues(self.file.text[place : place + _NEARBY])

    def html_text(self, text: str, start: int) -> None:
        """Add text as HTML spells it, with any template code in it."""
        codes, done, number = self.templates.between(start, start + len(text)), start, 0
        has_prose = codes and has_words(_outside(codes, self.file.text, start, start + len(text)))
        while number < len(codes):
            self._spelled_text(text[done - start : codes[number].start - start], done)
            taken = self._add_condition(codes[number : number + _LONGEST_CONDITION]) if has_prose else 0
            if not taken:
                self._add_code(codes[number])
            number += taken or 1
            done = codes[number - 1].end
        self._spelled_text(text[done - start :], done)

    def end(self, writer: Writer | None = None) -> None:
        if self._builder:
            passage = _with_lone_controls_apart(self._builder.build())
            self.file.add(passage, self._start, self._end, writer or self.write_html)
        self._builder, self._last_words = None, ""

    def _reach(self, start: int, end: int) -> PassageBuilder:
        if self._builder is None:
            self._builder, self._start = PassageBuilder(self.file.line_at(start)), start
        self._end = end
        return self._builder

    def _spelled_text(self, text: str, start: int) -> None:
        for piece in filter(None, _ENTITY.split(text)):
            indent = 0 if self.is_open else len(piece) - len(piece.lstrip())
            if piece[indent:]:
                self.text(html.unescape(piece[indent:]), start + indent, start + len(piece), piece[indent:])
            start += len(piece)

    def _add_code(self, code: Code) -> None:
        written = self.file.text[code.start : code.end]
        next_line = _NEW_LINE_OF_TEXT.match(self.file.text, code.end)
        stands_alone = next_line and next_line[1].isupper() and not _goes_on(self._last_words)
        if code.kind is Kind.OUTPUT and not stands_alone:
            role = Role.POINT if _PLURAL_ENDING.search(written) else Role.WORD
            self.mark(role, code.start, code.end, written[:_NEARBY])
        elif self.is_open:
            self.mark(Role.POINT if code.kind is Kind.COMMENT else Role.BREAK, code.start, code.end)

    def _add_condition(self, codes: Sequence[Code]) -> int:
        """Add an `if` that chooses some words of a sentence, which stays whole. Return how many codes that took."""
        source, parts = self.file.text, _parts_of_condition(codes)
        if not parts:
            return 0
        start, end = parts[0].start, parts[-1].end
        ranges = [(before.end, after.start) for before, after in zip(parts, parts[1:], strict=False)]
        branches = [_outside(self.templates.between(*span), source, *span) for span in ranges]
        is_in_sentence = _goes_on(self._last_words) or _continues(source[end : end + _NEARBY])
        if not is_in_sentence or "\n" in source[start:end] or any(map(_ENDS_A_SENTENCE.search, branches)):
            return 0
        if source[start - 1 : start].isalpha() and all(re.fullmatch("[a-z]*", branch) for branch in branches):
            self._add_ending(start, end, branches)
        elif len(branches) > 1 or any(_TRIMS_SPACE.search(source[part.start : part.end]) for part in parts):
            self.mark(Role.WORD, start, end, source[start:end][:_NEARBY])
            for first, last in ranges:
                branch = TextRun(self.file, self.templates, self.escape)
                branch.html_text(source[first:last], first)
                branch.end()
        else:
            self.mark(Role.OPEN, start, parts[0].end, "condition")
            self.html_text(source[slice(*ranges[0])], ranges[0][0])
            self.mark(Role.CLOSE, parts[-1].start, end, "condition")
        return codes.index(parts[-1]) + 1

    def _add_ending(self, start: int, end: int, endings: Sequence[str]) -> None:
        self.mark(Role.POINT, start, end)
        if any(endings):
            message = f"template code chooses a word's ending ({', '.join(filter(None, endings))}), which is kept"
            self.file.report(start, Finding("untranslated", message))


def _parts_of_condition(codes: Sequence[Code]) -> list[Code]:
    """Return the `if` with which the codes start, any `else`, and its end, unless other statements lie among them."""
    if codes[0].kind is not Kind.IF:
        return []
    parts = [codes[0]]
    for code in codes[1:]:
        if code.kind is Kind.END:
            return [*parts, code]
        if code.kind is Kind.ELSE:
            parts.append(code)
        elif code.kind is not Kind.OUTPUT:
            break
    return []


def _outside(codes: Sequence[Code], text: str, start: int, end: int) -> str:
    starts, ends = [start, *(code.end for code in codes)], [*(code.start for code in codes), end]
    return "".join(text[first:last] for first, last in zip(starts, ends, strict=True))


def _goes_on(before: str) -> bool:
    return bool(_GOES_ON.search(before.rstrip()[-1:]))


def _continues(after: str) -> bool:
    found = _CONTINUATION.match(after)
    return found is not None and not (found["letter"] or "").isupper()


def _with_lone_controls_apart(passage: Passage) -> Passage:
    """Make breaks of the tags of each link or button that no sentence runs into, as in a menu."""
    tags = [found for found in MARK.finditer(passage.text) if passage.marks[found[0]].name.startswith(CONTROL)]
    if not tags:
        return passage
    marks, shape, waiting = dict(passage.marks), passage.shape(), list[int]()
    limits = [-1, *(tag.start() for tag in tags), len(shape)]
    gaps = [shape[start + 1 : end].translate(_UNSEEN) for start, end in zip(limits, limits[1:], strict=False)]
    gaps = [gap.replace(Role.SPACE.value, " ") for gap in gaps]
    for number, tag in enumerate(tags):
        if marks[tag[0]].role is Role.OPEN:
            waiting.append(number)
        elif waiting:
            first = waiting.pop()
            before, after = gaps[first].rpartition(Role.BREAK.value)[2], gaps[number + 1].partition(Role.BREAK.value)[0]
            is_link = marks[tag[0]].name == f"{CONTROL}a"
            if not (_goes_on(before) or _continues(after) or (is_link and has_words(before + after))):
                for character in (tags[first][0], tag[0]):
                    marks[character] = marks[character]._replace(role=Role.BREAK)
    return replace(passage, marks=marks)
