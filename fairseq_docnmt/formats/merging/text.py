"""Carrying a reviewer's edits of one translation over to the next translation of the same file."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

from fairseq_docnmt.formats.edited_text import encoding_of_mark
from fairseq_docnmt.formats.format import Entries
from fairseq_docnmt.formats.merging.token_matching import (
    Places,
    Version,
    places_by_entry,
    places_in_order,
    places_with_moves,
)

_CONTEXT = 2
"""So many tokens on each side of an edit must be unchanged too: a space and a word."""
_BETWEEN_SENTENCES = re.compile(r"""\n|[.!?…。][\s»”"]|",|\||</(?:p|li|t[dh]|h\d|div|title|target)>""")
_BYTE_ORDER_MARK = "\ufeff"


class Merged(NamedTuple):
    content: bytes
    displaced: list[str]
    """The reviewer's lines whose edits have no place any more, because that text has changed or gone."""
    blended: list[str]
    """The reviewer's lines whose edits now stand beside new words."""


class _Edit(NamedTuple):
    old: range
    """Of the tokens that were written."""
    new: range
    """Of the reviewer's tokens."""


def merge_text(written: bytes, reviewed: bytes, new: bytes, entries: Entries | None = None) -> Merged:
    """Make in `new` the edits that turned `written` into `reviewed`. Those of a sentence are made all, or none."""
    base, edited, target = (Version(_text_of(content)) for content in (written, reviewed, new))
    places = places_by_entry(base, target, entries) if entries else places_with_moves(base, target)

    @cache
    def has_other_words(base_line: int, target_line: int) -> bool:
        return base.words(base.lines[base_line]) != target.words(target.lines[target_line])

    replacements, displaced, blended = [], set(), set()
    for edits in _by_sentence(base, _edits(base, edited)):
        spans = [_span_for(edit, base, places) for edit in edits]
        first, last = edited.line_of(edits[0].new.start), edited.line_of(max(edits[-1].new.stop - 1, 0))
        if None in spans:
            is_only_spacing = all(base[edit.old].split() == edited[edit.new].split() for edit in edits)
            displaced |= set() if is_only_spacing else {first, *range(first, last + 1)}
            continue
        for edit, span in zip(edits, spans, strict=True):
            assert span is not None
            replacements.append((span, edited[edit.new]))
            if edit.old and has_other_words(base.line_of(edit.old.start), target.line_of(span.start)):
                blended.add(first)
    content = _saved_like(reviewed, written, new, _replaced(target, replacements))
    return Merged(content, _lines(edited, displaced), _lines(edited, blended - displaced))


def _text_of(content: bytes) -> str:
    """Bytes of any other encoding come back as they were."""
    encoding = encoding_of_mark(content) or "utf-8"
    text = content.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
    text = text.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n")
    return text + "\n"  # So that the last line is like the others.


def _saved_like(reviewed: bytes, written: bytes, new: bytes, text: str) -> bytes:
    """Encode the text as the reviewer's editor did, unless that left the file's form alone."""

    def form(content: bytes) -> tuple[str | None, bool]:
        encoding = encoding_of_mark(content)
        return encoding, "\r\n" in content.decode(encoding or "utf-8", "replace")

    encoding, has_returns = form(new if form(reviewed) == form(written) else reviewed)
    text = text.removesuffix("\n").replace("\n", "\r\n" if has_returns else "\n")
    return (_BYTE_ORDER_MARK + text if encoding else text).encode(encoding or "utf-8", "surrogateescape")


def _edits(base: Version, edited: Version) -> Iterator[_Edit]:
    kept = ((old, new) for old, new in enumerate(places_in_order(base, edited)) if new is not None)
    old_done = new_done = 0
    for old, new in chain(kept, [(len(base.tokens), len(edited.tokens))]):
        if old > old_done or new > new_done:
            yield _Edit(range(old_done, old), range(new_done, new))
        old_done, new_done = old + 1, new + 1


def _by_sentence(base: Version, edits: Iterator[_Edit]) -> list[list[_Edit]]:
    groups: list[list[_Edit]] = []
    for edit in edits:
        if not groups or _BETWEEN_SENTENCES.search(base[range(groups[-1][-1].old.stop, edit.old.start)]):
            groups.append([])
        groups[-1].append(edit)
    return groups


def _span_for(edit: _Edit, base: Version, places: Places) -> range | None:
    """Return the tokens of the new translation that an edit replaces, if they and their neighbours are as before."""
    start, end = edit.old.start, edit.old.stop
    first = max(start - _CONTEXT, base.lines[base.line_of(start)].start)
    last_line = base.lines[base.line_of(end)]
    last = end if end == last_line.start else min(end + _CONTEXT, last_line.stop - 1)
    if first == last:  # Something is added at the start of a line.
        after, before = places[start] if start < len(places) else None, places[start - 1] if start else -1
        is_blank = start == len(places) or base.tokens[start] == "\n"
        place = before + 1 if before is not None and (after is None or is_blank) else after
        return None if place is None else range(place, place)
    place = places[first]
    if place is None or places[first:last] != list(range(place, place + last - first)):
        return None
    return range(place + start - first, place + end - first)


def _replaced(target: Version, replacements: list[tuple[range, str]]) -> str:
    parts, done = [], 0
    for span, text in sorted(replacements, key=lambda each: (each[0].start, each[0].stop)):
        parts += [target[range(done, max(done, span.start))], text]
        done = max(done, span.stop)
    return "".join(parts) + target[range(done, len(target.tokens))]


def _lines(version: Version, numbers: set[int]) -> list[str]:
    texts = (version[version.lines[number]].strip() for number in sorted(numbers))
    return [text for text in texts if text]
