"""A run of HTML's text, with its entities, tags and template code, on its way to becoming a passage."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fairseq_docnmt.formats.edited_text import EditedText, Writer
from fairseq_docnmt.formats.html.conditions import (
    MOST_CODES,
    branches_of,
    has_default,
    parts_of_condition,
    singular_branch,
    write_variants,
)
from fairseq_docnmt.formats.html.templates import Code, Kind, Templates
from fairseq_docnmt.text.passage import MARK, Expand, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import has_words, trimmed

CONTROL = "control "
"""Starts the name of the tags of a link, a button or the like, which may or may not be part of a sentence."""

_ENTITY = re.compile(r"(&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});?)")
_GOES_ON = re.compile(r"[\w,'’\"“«(\x01]\s*$")
_CONTINUATION = re.compile(r"\s*(?:[,.!?:;)'’]|(?P<letter>[^\W\d_])|[\d\x01])")
_UNSEEN = dict.fromkeys(ord(role.value) for role in (Role.OPEN, Role.CLOSE, Role.POINT))
_NEW_LINE_OF_TEXT = re.compile(r"[ \t\r]*\n\s*(\w)")
_ENDS_A_SENTENCE = re.compile(r"[.!?]\s*$")
_INLINE_TAG = re.compile(r"\s*<[a-zA-Z]")
_PLURAL_ENDING = re.compile(r"\|\s*pluralize\b")
_COUNTED_WORDS = re.compile(r"(?: \w+){0,2} ?\{(?:\{[^{}]*\|\s*pluralize|%\s*if [^{}]*[=>]\s*1\b)")
_NEARBY = 80


class TextRun:
    """Gathers text and marks until `end` makes a passage of them."""

    def __init__(self, file: EditedText, templates: Templates, escape: Callable[[str], str]) -> None:
        self.file, self.templates, self.escape = file, templates, escape
        self._builder: PassageBuilder | None = None
        self._start = self._end = 0
        self._last_words, self._is_singular = "", False

    @property
    def is_open(self) -> bool:
        return self._builder is not None

    def write_html(self, passage: Passage, expand: Expand) -> str:
        return self._write(passage, passage.translation, expand)

    def _write(self, passage: Passage, text: str, expand: Expand) -> str:
        # Where the source spells one of these as a reference, the sign itself would be template code.
        spelled = {passage.text[place] for place in passage.spelling} & set("{}@")
        references = {ord(sign): f"&#{ord(sign)};" for sign in spelled}
        return passage.write(text, lambda words: self.escape(words).translate(references), expand)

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
        if codes and not self.is_open and self._add_variants(codes, start, start + len(text)):
            return
        while number < len(codes):
            self._spelled_text(text[done - start : codes[number].start - start], done)
            taken = self._add_optional_words(codes[number : number + MOST_CODES])
            if not taken:
                self._add_code(codes[number])
            number += taken or 1
            done = codes[number - 1].end
        self._spelled_text(text[done - start :], done)

    def end(self, writer: Writer | None = None) -> None:
        if self._builder:
            self.file.add(self._build(), self._start, self._end, writer or self.write_html)
        self._builder, self._last_words, self._is_singular = None, "", False

    def _build(self) -> Passage:
        builder = self._reach(self._start, self._end)
        return _with_lone_controls_apart(builder.build(is_singular=self._is_singular))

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
        if code.kind is Kind.OUTPUT and _PLURAL_ENDING.search(written):
            self._add_plural_ending(code.start, code.end)
        elif code.kind is Kind.OUTPUT and not stands_alone:
            # A model must see a number there, and a mark's name decides what it sees.
            is_count = _COUNTED_WORDS.match(self.file.text, code.end, code.end + 2 * _NEARBY)
            self.mark(Role.WORD, code.start, code.end, "{{ count }}" if is_count else written[:_NEARBY])
        elif self.is_open:
            self.mark(Role.POINT if code.kind is Kind.COMMENT else Role.BREAK, code.start, code.end)

    def _add_variants(self, codes: Sequence[Code], start: int, end: int) -> bool:
        """If a text stands alone and has one condition, add a passage for each of its branches."""
        source = self.file.text
        first = next((number for number, code in enumerate(codes) if code.kind is not Kind.OUTPUT), len(codes))
        parts = parts_of_condition(codes[first:], source)
        if not (parts and has_default(parts, source)) or len(parts) != sum(c.kind is not Kind.OUTPUT for c in codes):
            return False
        start, end = trimmed(source, start, end)
        before, after = (start, parts[0].start), (parts[-1].end, end)
        is_cut_off = _INLINE_TAG.match(source, end) and not _ENDS_A_SENTENCE.search(source, end - 1, end)
        if is_cut_off or not has_words(self._without_code(*before) + self._without_code(*after)):
            return False
        variants = []
        for number, branch in enumerate(branches_of(parts)):
            run = TextRun(self.file, self.templates, self.escape)
            run._reach(start, end)
            for first, last in (before, branch, after):
                run.html_text(source[first:last], first)
            run._is_singular |= number == singular_branch(parts, source)
            variants.append(run._build())
        tags = [source[part.start : part.end] for part in parts]
        self.file.add_jointly(variants, start, end, partial(write_variants, tags, self._write))
        return True

    def _add_optional_words(self, codes: Sequence[Code]) -> int:
        """Add an `if` without `else` as a pair of tags, if it is inside a sentence. Return how many codes that took."""
        source, parts = self.file.text, parts_of_condition(codes, self.file.text)
        if len(parts) != 2:
            return 0
        opening, closing = parts
        words = self._without_code(opening.end, closing.start)
        is_in_sentence = _goes_on(self._last_words) or _continues(source[closing.end : closing.end + _NEARBY])
        if not is_in_sentence or not has_words(words) or _ENDS_A_SENTENCE.search(words):
            return 0
        if words in ("s", "es") and source[opening.start - 1].isalpha():
            self._add_plural_ending(opening.start, closing.end)
        else:
            self.mark(Role.OPEN, opening.start, opening.end, "condition")
            self.html_text(source[opening.end : closing.start], opening.end)
            self.mark(Role.CLOSE, closing.start, closing.end, "condition")
        return codes.index(closing) + 1

    def _add_plural_ending(self, start: int, end: int) -> None:
        """The code adds the ending, so the translation must be in the singular."""
        self.mark(Role.POINT, start, end)
        self._is_singular = True

    def _without_code(self, start: int, end: int) -> str:
        codes = self.templates.between(start, end)
        starts, ends = [start, *(code.end for code in codes)], [*(code.start for code in codes), end]
        return "".join(self.file.text[first:last] for first, last in zip(starts, ends, strict=True))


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
