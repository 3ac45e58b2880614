"""The one rule for cutting a sentence that is too long for a model."""

from collections.abc import Callable, Sequence

import regex

from fairseq_docnmt.text.words import UNSPACED, Span, trimmed

_AFTER_A_SIGN = {**dict.fromkeys(".!?…。！？", 0.0), **dict.fromkeys(";:；：", 0.1), **dict.fromkeys(",)，、", 0.3)}
_BETWEEN_WORDS, _INSIDE_A_WORD = 0.7, 2.0
"""The cost of a cut, to which its distance from the middle is added, as a share of the length."""
_UNIT = regex.compile(rf"\s*(?:(?:(?!{UNSPACED.pattern})\S){{1,8}}|\S)")


def middle_cut(units: Sequence[str]) -> int:
    """Return how many units go to the first half. Units are subwords, with a space before each that starts a word."""

    def cost(cut: int) -> float:
        before, after = units[cut - 1], units[cut]
        distance = abs(cut / len(units) - 0.5)
        if not (after[0].isspace() or UNSPACED.match(before[-1])):
            return _INSIDE_A_WORD + distance
        if before.endswith(".") and "".join(units[cut : cut + 2]).lstrip()[:1].islower():
            return _BETWEEN_WORDS + distance  # The stop ends an abbreviation.
        return _AFTER_A_SIGN.get(before[-1], _BETWEEN_WORDS) + distance

    return min(range(1, len(units)), key=cost)


def halve_to_fit(text: str, start: int, end: int, fits: Callable[[str], bool]) -> list[Span]:
    """Cut a range of the text in halves, and those again, until each piece fits."""
    start, end = trimmed(text, start, end)
    if end - start < 2 or fits(text[start:end]):
        return [(start, end)]
    units = _UNIT.findall(text, start, end)
    units = units if len(units) > 1 else list(text[start:end])
    cut = start + sum(map(len, units[: middle_cut(units)]))
    return halve_to_fit(text, start, cut, fits) + halve_to_fit(text, cut, end, fits)
