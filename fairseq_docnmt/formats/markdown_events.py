"""Markdown as pulldown-cmark reads it: a stream of events, each with its range of the text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from fairseq_docnmt.formats.edited_text import character_places

_OPTIONS = (
    Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES | Options.ENABLE_MATH | Options.ENABLE_GFM
)  # fmt: skip


class Event(NamedTuple):
    kind: str
    name: str
    """The name of what starts or ends."""
    value: Any
    start: int
    end: int


def events_of(text: str, offset: int = 0) -> Iterator[Event]:
    place_of = character_places(text)
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        kind, value = _named(event)
        name, value = _named(value) if kind in ("Start", "End") else ("", value)
        yield Event(kind, name, value, offset + place_of(span["start"]), offset + place_of(span["end"]))


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
