"""Breaking a subtitle into lines."""

import re
from collections.abc import Callable

from fairseq_docnmt.text.words import UNSPACED

MAX_WIDTH, MAX_LINES = 42, 2
STRETCHED_WIDTH = 50
"""A line may grow to this, if that saves the cue a line."""
_SPACE = re.compile(r"(?<![«\s])(\s+)(?![\s?!;:»–—-])")
"""French signs keep to their word, and no line starts with a dash."""


def words_of(text: str) -> list[str]:
    """Split text at the spaces where a line may end."""
    return _SPACE.split(text.strip())[::2]


def wrapped(text: str, width_of: Callable[[str], int], limit: int) -> list[str]:
    """Break text into as few lines as possible, of about the same width."""
    words: list[str] = []
    for number, part in enumerate(words_of(text)):
        space = " " * bool(number)
        parts = re.findall(r".[、。，！？]?", part) if width_of(part) > limit and UNSPACED.search(part) else [part]
        words += [space + parts[0], *parts[1:]]
    widths = list(map(width_of, words))
    lines = _filled(words, widths, limit)
    narrower = (_filled(words, widths, width) for width in range(sum(widths) // len(lines), limit))
    return next((balanced for balanced in narrower if len(balanced) == len(lines)), lines)


def _filled(words: list[str], widths: list[int], limit: int) -> list[str]:
    lines, used = [""], 0
    for word, width in zip(words, widths, strict=True):
        if used and word.strip() and used + width > limit:
            lines.append(word.lstrip())
            used = width - (word != lines[-1])
        else:
            lines[-1] += word
            used += width
    return lines
