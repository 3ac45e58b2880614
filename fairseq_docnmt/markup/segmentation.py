"""Where a passage's sentences lie, and what goes between their translations."""

import re
from collections.abc import Callable, Iterable, Iterator

from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.passage import MARK, Passage, Role
from fairseq_docnmt.text.words import Span

_BETWEEN_BREAKS = re.compile(f"[^{Role.BREAK.value}]+")
_UNSEEN = {role.value for role in (Role.OPEN, Role.CLOSE, Role.POINT)}
_WITHOUT_SPACES = ("zh", "ja")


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


def gap_in(language: str, source_gap: str) -> str:
    """Return what goes between two translated sentences. Chinese and Japanese put no space there."""
    if source_gap.strip():
        return source_gap
    return "" if language_code(language) in _WITHOUT_SPACES else source_gap or " "
