"""What each plural form of a catalogue's entry is translated from, and which numbers its count stands for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fairseq_docnmt.formats.po_directives import Directives
from fairseq_docnmt.text.counts import examples_among, word_for_one
from fairseq_docnmt.text.passage import Mark, Passage, PassageBuilder, Role
from fairseq_docnmt.text.placeholders import BRACES, COUNT, PRINTF

_UNFLAGGED = re.compile(rf"%\w{{2,}}%|%\{{\w+\}}|{PRINTF}|\{{\{{ ?\w+ ?\}}\}}|\$?{BRACES}|(?<!\S):\w\w+")
_NEXT_WORD = re.compile(r" ([^\W\d_]+)")


class Form(NamedTuple):
    """A string as the file has it. If it shows the number, `count_range` is the range of that directive."""

    written: str
    is_singular: bool = False
    count_range: tuple[int, int] | None = None
    examples: tuple[int, ...] = ()

    def passage(self, directives: Directives, line: int) -> Passage:
        builder = PassageBuilder(line)
        start, end = self.count_range or (0, 0)
        directives.gather(self.written[:start], builder)
        if name := self.written[start:end]:
            is_ordered = any(found["ordered"] for found in directives.arguments(name))
            builder.add_mark(Mark(Role.WORD, (name,), name, is_ordered=is_ordered, examples=self.examples))
        directives.gather(self.written[end:], builder)
        return builder.build(is_singular=self.is_singular and not name, syntax=directives.name)


def form_for(numbers: Sequence[int], is_only_form: bool, singular: str, plural: str, directives: Directives) -> Form:
    """Choose the source of the form that serves these numbers. Russian's form for 1 also serves 21, and French's 0."""
    arguments = _arguments(plural, directives)
    count = _count_among(arguments, singular)
    if 1 in numbers and not is_only_form:
        lacks_count = count and not _agree(_arguments(singular, directives), arguments)
        if count and lacks_count and len(numbers) > 1 and (span := word_for_one(singular, plural[count.end() :])):
            singular = singular[: span[0]] + count[0] + singular[span[1] :]
        own = _arguments(singular, directives)
        if _agree(own, arguments) or (max(numbers) == 1 and _may_leave_out(own, arguments)):
            same = [found.span() for found in own if count and found[0] == count[0]]
            earlier = sum(found[0] == count[0] and found.start() < count.start() for found in arguments if count)
            return Form(singular, True, same[earlier] if same[earlier:] else None, (1,))
    return Form(plural, False, count.span(), examples_among(numbers)) if count else Form(plural)


def _arguments(written: str, directives: Directives) -> list[re.Match[str]]:
    return list(directives.arguments(written) if directives.has_format else _UNFLAGGED.finditer(written))


def _count_among(arguments: list[re.Match[str]], singular: str) -> re.Match[str] | None:
    """The count is named or typed as one, or stands before a word that the singular lacks, and best both."""
    words = set(re.findall(r"\w+", singular))

    def signs(argument: re.Match[str]) -> tuple[bool, bool]:
        following = _NEXT_WORD.match(argument.string, argument.end())
        return bool(COUNT.fullmatch(argument[0])), bool(following and following[1] not in words)

    return max((argument for argument in arguments if any(signs(argument))), key=signs, default=None)


def _agree(own: list[re.Match[str]], wanted: list[re.Match[str]]) -> bool:
    return Counter(found[0] for found in own) == Counter(found[0] for found in wanted) and _may_leave_out(own, wanted)


def _may_leave_out(own: list[re.Match[str]], wanted: list[re.Match[str]]) -> bool:
    """Whether a singular takes only arguments of the plural, and omits none before one that goes by position."""
    ours, theirs = ([found[0] for found in side if found.lastgroup == "ordered"] for side in (own, wanted))
    return ours == theirs[: len(ours)] and {found[0] for found in own} <= {found[0] for found in wanted}
