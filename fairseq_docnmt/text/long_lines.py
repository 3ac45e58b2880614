"""Splitting a line that is longer than a model takes."""

import re
from collections.abc import Callable

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[.!?][\"”’»)])\s+|(?<=[。！？])")
_CLAUSE_END = re.compile(r"[,;:]\s|[，；：、]")
_SPACE = re.compile(r"\s")


def split_long_line(line: str, fits: Callable[[str], bool]) -> list[str]:
    """Into sentences; one that still does not fit is halved at a comma, else at a space, else anywhere."""
    return [
        piece for sentence in _SENTENCE_END.split(line) if sentence.strip() for piece in _halve(sentence.strip(), fits)
    ]


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    quarter = len(text) // 4
    cuts = next(
        filter(None, ([m.end() for m in end.finditer(text, quarter, 3 * quarter)] for end in (_CLAUSE_END, _SPACE))), []
    )
    cut = min(cuts, key=lambda position: abs(position - len(text) // 2), default=len(text) // 2)
    return _halve(text[:cut].strip(), fits) + _halve(text[cut:].strip(), fits)
