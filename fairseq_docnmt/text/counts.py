"""Which numbers take which form of a message, and examples of each for a model to make its words agree with."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from babel import Locale, UnknownLocaleError

from fairseq_docnmt.text.language_names import language_code, standard_tag
from fairseq_docnmt.text.words import Span

NUMBERS = (*range(71, 100), *range(2, 71), *range(100, 200), 1, 0)
"""Enough numbers to meet each form but that for millions. Those that a model copies most surely come first."""
_EXAMPLES = 4
_ONE = re.compile(r"(?i)(?<![\w'’.,-])(?:(?P<number>one|1)|a single|an?) (?=(?P<next>\w+))")
_SAME_START = 3


@cache
def plural_rule(language: str, is_ordinal: bool) -> Callable[[int], str]:
    """Return Unicode's map from a number to its category, such as `few`. An unknown language is taken to have English's."""
    for name in (standard_tag(language), language_code(language)):
        try:
            locale = Locale.parse(name or "", sep="-")
        except (UnknownLocaleError, ValueError):
            continue
        return cache(locale.ordinal_form if is_ordinal else locale.plural_form)
    return plural_rule("en", is_ordinal)


def examples_among(numbers: Iterable[int]) -> tuple[int, ...]:
    """Choose the examples for a form from its numbers, which are in the order of `NUMBERS`."""
    return tuple(numbers)[:_EXAMPLES]


def word_for_one(singular: str, after_count: str) -> Span | None:
    """Find the word that stands in a singular for the plural's count, as `a` does in `a file` for `%d files`."""
    start = after_count.lstrip()[:_SAME_START].lower()
    found = list(_ONE.finditer(singular))
    fitting = [one for one in found if start and one["next"].lower().startswith(start)]
    fitting = fitting or [one for one in found if one["number"]]
    return (fitting[0].start(), fitting[0].end() - 1) if len(fitting) == 1 else None
