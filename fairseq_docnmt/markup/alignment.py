"""Which words of a translation stand for a span of its source.

The model scores the translation twice: given the span alone, and given all but the span. A word that it finds likelier
in the first case belongs to the span. That needs no attention weights, so it serves every model and ensemble.
"""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate

from fairseq_docnmt.text.passage import MARK
from fairseq_docnmt.text.words import WORD, Span, word_spans

WordScorer = Callable[[Sequence[str], Sequence[str]], list[list[float]] | None]
"""A scorer takes sources, and a translation up to the end of each of its words. It gives each word's log-probability
under each source, or None if the model cannot take them."""

_MOST_EVIDENCE = 4.0
"""The most that the model's scores count for one word, in nats."""
_SAME_WORD, _SAME_MARK, _SAME_PLACE, _DOUBT = 3.0, 100.0, 0.5, 0.5
_MOST_SCORED_SPANS = 64
_SHORTEST_NAME = 4


def mark_names(source: str) -> dict[int, str]:
    """Return a table for `str.translate`, which gives a sentence's marks names that a scorer can read."""
    return {ord(mark): f"X{number}" for number, mark in enumerate(MARK.findall(source), 1)}


def evidence(source: str, spans: Sequence[Span], target: str, scorer: WordScorer | None) -> list[list[float]]:
    """Return, for each span and each word of `target`, a number that is positive if the word belongs to the span."""
    words = word_spans(target)
    parts = [(source[start:end], f"{source[:start]} {source[end:]}") for start, end in spans]
    log_probs = None
    if scorer and words and 0 < len(spans) <= _MOST_SCORED_SPANS:
        names = mark_names(source)
        sources = [text.translate(names) for pair in parts for text in pair]
        log_probs = scorer(sources, [target[:end].translate(names) for _, end in words])
    found = []
    for number, ((start, end), part) in enumerate(zip(spans, parts, strict=True)):
        inside, outside = ({word.casefold() for word in WORD.findall(text)} for text in part)
        row = []
        for place, (first, last) in enumerate(words):
            word = target[first:last].casefold()
            is_in_place = start <= (first + last) / 2 * len(source) / len(target) <= end
            weight = _SAME_PLACE if is_in_place else -_SAME_PLACE
            weight += ((word in inside) - (word in outside)) * (_SAME_MARK if MARK.match(word) else _SAME_WORD)
            if log_probs:
                gain = log_probs[2 * number][place] - log_probs[2 * number + 1][place]
                weight += max(-_MOST_EVIDENCE, min(_MOST_EVIDENCE, gain - _DOUBT))
            row.append(weight)
        found.append(row)
    return found


def evidence_of_a_name(source: str, span: Span, target: str) -> list[float] | None:
    """Return sure weights for a name that the translation repeats as it is, and as often as the source does."""
    words = word_spans(source[slice(*span)])
    if not words:
        return None
    start, end = span[0] + words[0][0], span[0] + words[-1][1]
    name = source[start:end]
    # A short or lower-case word may be another word of the target language.
    if len(name) < _SHORTEST_NAME or name == name.lower():
        return None
    pattern = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    theirs, ours = ([found.span() for found in pattern.finditer(text)] for text in (source, target))
    if len(theirs) != len(ours) or (start, end) not in theirs:
        return None
    first, last = ours[theirs.index((start, end))]
    return [_SAME_MARK if first <= word[0] < last else -_SAME_MARK for word in word_spans(target)]


def best_run(weights: Sequence[float], free: Sequence[int], longest: int | None = None) -> tuple[float, Span]:
    """Return the highest sum of adjacent words among `free`, and their range. It has at least one word."""
    totals = [0.0, *accumulate(weights)]
    best, first = (-float("inf"), (0, 0)), 0
    for number, place in enumerate(free):
        if number == 0 or place != free[number - 1] + 1 or totals[place] <= totals[first]:
            first = place
        if longest and place - first >= longest:
            first = min(range(place + 1 - longest, place + 1), key=totals.__getitem__)
        best = max(best, (totals[place + 1] - totals[first], (first, place + 1)), key=lambda run: run[0])
    return best


def best_cut(weights: Sequence[float], places: Sequence[int], bonus: Callable[[int], float] = lambda _: 0.0) -> int:
    """Return the place that leaves the most evidence before it, given the weights of all that precedes a point."""
    totals = [0.0, *accumulate(weights)]
    return max(places, key=lambda place: totals[place] + bonus(place))
