"""Markdown as pulldown-cmark reads it: a stream of events, each with its range of the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from fairseq_docnmt.formats.edited_text import character_places

_OPTIONS = Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS

IsLink = Callable[[str, int, int], bool]
"""Takes the type and the range of a reference that has no definition, and says whether it is a link all the same."""


class Event(NamedTuple):
    kind: str
    name: str
    """The name of what starts or ends."""
    value: Any
    """Text that is written as it is read has no value."""
    start: int
    end: int


def events_of(text: str, is_link: IsLink | None = None) -> Iterator[Event]:
    """Yield the events. Their ranges take in an escape's backslash and a reference's `[]`, which the parser omits."""
    place_of = character_places(text)

    def resolve(link: Any) -> tuple[str, str] | None:
        start, end = place_of(link["span"]["start"]), place_of(link["span"]["end"])
        return ("", "") if is_link and is_link(link["link_type"], start, end) else None

    ends, covered = [], 0
    for event, span in pyromark.events_with_range(text, options=_OPTIONS, broken_link_callback=resolve):
        kind, value = _named(event)
        name, value = _named(value) if kind in ("Start", "End") else ("", value)
        start, end = place_of(span["start"]), place_of(span["end"])
        if kind == "Start":
            is_collapsed = name in ("Link", "Image") and value["link_type"].startswith("Collapsed")
            end += 2 * (is_collapsed and text.startswith("[]", end))
            ends.append(end)
        elif kind == "End":
            end = ends.pop()
        elif kind == "Text" and start > covered and text[start - 1] == "\\":
            yield Event(kind, name, value[0], start - 1, start + 1)
            value, start = value[1:], start + 1
        covered = start if kind == "Start" else end
        if kind != "Text":
            yield Event(kind, name, value, start, end)
        elif start < end:
            yield Event(kind, name, None if value == text[start:end] else value, start, end)


def events_in(text: str, ranges: Sequence[tuple[int, int]], is_link: IsLink) -> Iterator[Event]:
    """Yield the events of the text that some ranges make together, with their places in the whole."""
    starts = [0, *accumulate(end - start for start, end in ranges[:-1])]

    def in_whole(start: int, end: int) -> tuple[int, int]:
        first = bisect_right(starts, start) - 1
        last = max(first, bisect_left(starts, end) - 1)
        return ranges[first][0] + start - starts[first], ranges[last][0] + end - starts[last]

    joined = "".join(text[start:end] for start, end in ranges)
    for event in events_of(joined, lambda kind, start, end: is_link(kind, *in_whole(start, end))):
        yield Event(event.kind, event.name, event.value, *in_whole(event.start, event.end))


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
