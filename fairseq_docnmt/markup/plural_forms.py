"""The plurals of vue-i18n, Laravel and Symfony: forms between bars, as in `{0} No files|[1,*] :count files`."""

import re
from dataclasses import replace
from itertools import pairwise

from rapidfuzz import fuzz

from fairseq_docnmt.text.passage import MARK, MARKS, Passage, Rewriting, Role
from fairseq_docnmt.text.placeholders import COUNT
from fairseq_docnmt.text.words import WORD, has_words

_MOST_FORMS = 12
_ALIKE = 60
"""How similar the last two forms are at least, in percent, where nothing else shows that they are forms."""
_BOUND = r"\s*(?:[-+]?Inf|\*|-?\d+(?:\.\d+)?)\s*"
_INTERVAL = re.compile(rf"\{{{_BOUND}(?:,{_BOUND})*\}}|[\[\]]{_BOUND},{_BOUND}[\[\]]")
_START = re.compile(rf"\s*(?P<interval>{_INTERVAL.pattern}|[{MARKS}])\s*")
_ONLY_ONE = re.compile(r"\{\s*1\s*\}|[\[\]]\s*[01]\s*,\s*1\s*\]")


def in_separate_forms(passage: Passage) -> Passage:
    """Make breaks of the bars and intervals of a plural whose spans are marks. Any other passage is returned as it is."""
    text = passage.text
    if not 0 < text.count("|") < _MOST_FORMS:
        return passage
    bars = [bar.start() for bar in re.finditer(r"\|", text)]
    ranges = [(start + 1, end) for start, end in pairwise([-1, *bars, len(text)])]
    starts = _intervals(passage, ranges)
    forms = [text[start:end] for start, end in ranges]
    if not all(map(WORD.search, forms)) or not (any(starts) or _are_forms(forms, passage)):
        return passage
    breaks = [(bar, bar + 1, Role.BREAK, "") for bar in bars]
    breaks += [(*start.span("interval"), Role.BREAK, "") for start in starts if start]
    marked = passage.marking(sorted(breaks, key=lambda span: span[0]))
    marks = dict(marked.marks)
    for mark in MARK.findall(_singular(forms, starts, passage)):
        if COUNT.fullmatch(marks[mark].name):
            marks[mark] = marks[mark]._replace(examples=(1,))
    return replace(marked, marks=marks, rewriting=Rewriting(passage, _without_bars))


def _intervals(passage: Passage, ranges: list[tuple[int, int]]) -> list[re.Match[str] | None]:
    """Return the start of each form that has an interval. A `{0}` that comes again is a placeholder."""
    names = [passage.marks[mark].name for mark in MARK.findall(passage.text)]
    starts = []
    for start, end in ranges:
        found = _START.match(passage.text, start, end)
        written = _as_written(found, passage)
        starts.append(found if _INTERVAL.fullmatch(written) and names.count(written) <= 1 else None)
    is_certain = all(starts) or any(start and start["interval"][0] in "[]" for start in starts)
    has_count = any(map(COUNT.fullmatch, names))
    return starts if is_certain or has_count else [None] * len(ranges)


def _as_written(start: re.Match[str] | None, passage: Passage) -> str:
    interval = start["interval"] if start else ""
    return passage.marks[interval].name if MARK.match(interval) else interval


def _are_forms(forms: list[str], passage: Passage) -> bool:
    """Whether the bars part a singular from a plural, unlike those of a table, a title or a pipeline."""
    if not all(has_words(form) and _is_balanced(form) for form in forms):
        return False
    singular, plural = (MARK.sub("", form).strip().lower() for form in forms[-2:])
    has_count = any(COUNT.fullmatch(passage.marks[mark].name) for mark in MARK.findall(forms[-1]))
    are_two_words = len(forms) == 2 and singular.isalpha() and plural.isalpha() and singular[:2] == plural[:2]
    return has_count or are_two_words or fuzz.ratio(singular, plural, score_cutoff=_ALIKE) > 0


def _is_balanced(form: str) -> bool:
    return all(form.count(opening) == form.count(closing) for opening, closing in ("()", "[]", "{}"))


def _singular(forms: list[str], starts: list[re.Match[str] | None], passage: Passage) -> str:
    """Return the form for 1. Of those without an interval, it is the last but one."""
    for form, start in zip(forms, starts, strict=True):
        if _ONLY_ONE.fullmatch(_as_written(start, passage)):
            return form
    plain = [form for form, start in zip(forms, starts, strict=True) if not start]
    return plain[-2] if len(plain) in (2, 3) else ""


def _without_bars(translation: str) -> str:
    """A bar of the model's own would add a form."""
    return translation.replace("|", "¦")
