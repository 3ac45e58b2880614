"""The paragraphs of plain text, which may have one on each line, or be wrapped at some width."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex

from fairseq_docnmt.text.lexicon import lexicon_of
from fairseq_docnmt.text.words import UNSPACED, has_words

_ENDS_A_SENTENCE = regex.compile(r"(?r)[\p{Sentence_Terminal}…:;][\s\"'\p{Pe}\p{Pi}\p{Pf}]*$")
_BULLET = re.compile(r"[-*+•▪◦] ")
_NUMBER = re.compile(r"\(?(?:\d{1,2}(?:\.\d{1,2})*|[a-z])[.)] ")
_BROKEN_WORD = re.compile(r"([^\W\d_]+)[-\u00ad]$")
_WIDEST, _NARROWEST = 200, 20
_FULL = 0.8
"""A line is full if the next word would take it past this share of the width, since fonts and wrappers differ."""
_LEAST_FULL, _LEAST_BROKEN = 0.4, 0.5


def paragraphs_of(lines: Sequence[str], language: str) -> Iterator[tuple[int, str]]:
    """Yield the number of each paragraph's first line, and its text. The lines are normalized."""
    width = _width_of_wrapping(lines)
    start, parts = 0, list[str]()
    for number, (before, line) in enumerate(pairwise(["", *lines, ""]), 1):
        if parts and not (width and line and _goes_on(before, line, width)):
            yield start, "".join(parts)
            parts = []
        if parts:
            parts[-1] = _before_next_line(parts[-1], line, language)
            parts.append(line)
        elif line:
            start, parts = number, [line[2:] if _BULLET.match(line) else line]


def _width_of_wrapping(lines: Sequence[str]) -> float | None:
    """Text is wrapped if its long lines mostly stop inside a sentence, which goes on in the next."""
    followed = [(line, after) for line, after in pairwise(lines) if has_words(line) and has_words(after)]
    if not followed:
        return None
    width = float(np.quantile([len(line) for line, _ in followed], 0.9))
    full = [(line, after) for line, after in followed if _is_full(line, after, width)]
    broken = [after for line, after in full if not (_ENDS_A_SENTENCE.search(line[-12:]) or _BULLET.match(after))]
    # A list of titles has no stops either, but each of its lines starts with a capital.
    in_mid_sentence = sum(not (after[0].isupper() or after[0].isdigit()) for after in broken)
    is_wrapped = len(broken) >= _LEAST_BROKEN * len(full) and 3 * in_mid_sentence >= len(broken) > 0
    is_even = len(full) >= _LEAST_FULL * len(followed)
    return width if is_wrapped and is_even and _NARROWEST <= width <= _WIDEST else None


def _is_full(line: str, after: str, width: float) -> bool:
    word = after[0] if UNSPACED.match(after) else after.partition(" ")[0]
    return len(line) + 1 + len(word) > _FULL * width


def _goes_on(line: str, after: str, width: float) -> bool:
    has_ended = bool(_ENDS_A_SENTENCE.search(line[-12:]))
    if _BULLET.match(after) or (_NUMBER.match(after) and has_ended) or not (has_words(line) or line[-1].isdigit()):
        return False
    if not any(map(str.isalnum, after)) and len(after) > 2:  # It underlines a heading.
        return False
    return _is_full(line, after, width) or (after[0].islower() and not has_ended)


def _before_next_line(line: str, after: str, language: str) -> str:
    """Return a line as it stands before the next: with a space, or without the hyphen that broke a word."""
    if UNSPACED.match(line[-1]) and UNSPACED.match(after):
        return line
    broken, rest = _BROKEN_WORD.search(line[-60:]), re.match(r"[^\W\d_]+", after)
    if not (broken and rest):
        return f"{line} "
    knows = lexicon_of(language).knows
    return line[:-1] if knows(broken[1] + rest[0]) and not knows(broken[0] + rest[0]) else line
