"""Where a passage's sentences lie, and what goes between their translations."""

import re
from collections.abc import Callable, Iterable, Iterator

from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.passage import MARK, Passage, Role
from fairseq_docnmt.text.words import Span

_BETWEEN_BREAKS = re.compile(f"[^{Role.BREAK.value}]+")
_UNSEEN = {role.value for role in (Role.OPEN, Role.CLOSE, Role.POINT)}
_WITHOUT_SPACES = ("zh", "ja")
_WORK = {Role.OPEN.value: 4, Role.POINT.value: 1, Role.SPACE.value: 1}
_MOST_WORK = 64
"""Each tag is aligned against its whole sentence, so a sentence may have 16 pairs, or 64 single tags."""
_GAP = re.compile(rf"[\s{Role.SPACE.value}]+|(?<=[，、；])")
_INSIDE_A_PAIR, _BETWEEN_WORDS = 1.0, 0.3
"""The cost of a cut, to which its distance from the middle is added, as a share of the length."""


def segment(passage: Passage, split: Callable[[str], Iterable[Span]]) -> Iterator[Span]:
    """Yield each sentence's range. `split` finds the sentences of a run between breaks, and sees none of its tags."""
    text, shape = passage.text, passage.shape()
    for run in _BETWEEN_BREAKS.finditer(shape):
        places: list[int] | range = range(*run.span())
        plain = text[run.start() : run.end()]
        if MARK.search(plain):
            places = [place for place in places if shape[place] not in _UNSEEN]
            plain = "".join(" " if shape[place] == Role.SPACE.value else text[place] for place in places)
        for start, end in split(plain):
            yield _with_own_tags(passage, shape, places[start], places[end - 1] + 1)


def _with_own_tags(passage: Passage, shape: str, start: int, end: int) -> Span:
    """Widen a sentence's range by each tag just outside it whose partner lies inside."""
    inside = set(MARK.findall(passage.text, start, end))
    for place, step, own in ((start - 1, -1, Role.OPEN.value), (end, 1, Role.CLOSE.value)):
        while 0 <= place < len(shape) and (shape[place] in (own, Role.POINT.value) or shape[place].isspace()):
            if shape[place] == own:
                if passage.marks[passage.text[place]].partner not in inside:
                    break
                start, end = min(start, place), max(end, place + 1)
            place += step
    return start, end


def with_few_tags(shape: str, start: int, end: int) -> list[Span]:
    """Halve a sentence, best between its pairs of tags and after a sign, until each piece has few enough to place."""
    if sum(work * shape.count(role, start, end) for role, work in _WORK.items()) <= _MOST_WORK:
        return [(start, end)]
    costs, depth, done = {}, 0, start
    for gap in _GAP.finditer(shape, start + 1, end - 1):
        depth += shape.count(Role.OPEN.value, done, gap.start()) - shape.count(Role.CLOSE.value, done, gap.start())
        done, position = gap.start(), (gap.start() - start) / (end - start)
        if 0.2 < position < 0.8:
            is_after_sign = shape[gap.start() - 1] in ",;:，、；"
            costs[gap.span()] = _INSIDE_A_PAIR * depth + _BETWEEN_WORDS * (not is_after_sign) + abs(position - 0.5)
    if not costs:
        return [(start, end)]
    left, right = min(costs, key=costs.__getitem__)
    return with_few_tags(shape, start, left) + with_few_tags(shape, right, end)


def gap_in(language: str, source_gap: str) -> str:
    """Return what goes between two translated sentences. Chinese and Japanese put no space there."""
    if source_gap.strip():
        return source_gap
    return "" if language_code(language) in _WITHOUT_SPACES else source_gap or " "
