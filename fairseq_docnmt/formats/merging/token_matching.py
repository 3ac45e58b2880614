"""Where the words of one version of a text stand in another."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from rapidfuzz.distance import LCSseq, Levenshtein

from fairseq_docnmt.formats.format import Entries

_TOKEN = re.compile(r"\n|[^\S\n]+|\w+|.")
_LARGEST_TABLE = 10**9
"""In bits, for finding the longest common subsequence."""

Places = list[int | None]
"""For each token of one version, its place in the other, if it is there."""


class Version:
    """A text as tokens: words, single signs, runs of spaces and line ends."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, _TOKEN.findall(text)
        self._offsets = [0, *accumulate(map(len, self.tokens))]
        self._line_starts = [0, *(place + 1 for place, token in enumerate(self.tokens) if token == "\n")]
        self.lines = [range(start, end) for start, end in pairwise([*self._line_starts, len(self.tokens)])]

    def __getitem__(self, span: range) -> str:
        return self.text[self._offsets[span.start] : self._offsets[span.stop]]

    def line_of(self, place: int) -> int:
        """Return the index in `lines` of a token's line."""
        return bisect_right(self._line_starts, place) - 1

    def words(self, span: range) -> str:
        return " ".join(re.findall(r"\w+", self[span]))

    def unique_lines(self) -> dict[str, range]:
        """Return, by their words, the lines whose words no other has. A comma or an indent makes no difference."""
        texts = [self.words(line) for line in self.lines]
        counts = Counter(texts)
        pairs = zip(texts, self.lines, strict=True)
        return {text: line for text, line in pairs if counts[text] == 1 and text}

    def entries(self, find: Entries) -> dict[tuple[str, int], range]:
        """Return a catalogue's entries, by their keys and by which occurrence of its key each is."""
        found, seen = {}, Counter[str]()
        for key, start, end in find(self.text):
            seen[key] += 1
            found[key, seen[key]] = range(bisect_left(self._offsets, start), bisect_left(self._offsets, end))
        return found


def places_in_order(old: Version, new: Version) -> Places:
    """Match two versions without any move, so that all that is left unmatched reads as replacements."""
    places: Places = [None] * len(old.tokens)
    theirs, ours = old.unique_lines(), new.unique_lines()
    shared = [text for text in theirs if text in ours], [text for text in ours if text in theirs]
    anchors = [shared[0][place] for place, _ in _equal_places(*shared)]
    old_done = new_done = 0
    for text in anchors:
        _match_by_layout(old, range(old_done, theirs[text].start), new, range(new_done, ours[text].start), places)
        _match_words(old, theirs[text], new, ours[text], places)
        old_done, new_done = theirs[text].stop, ours[text].stop
    _match_by_layout(old, range(old_done, len(old.tokens)), new, range(new_done, len(new.tokens)), places)
    return places


def places_with_moves(old: Version, new: Version) -> Places:
    """Match each unchanged line wherever it has gone, and then the text that follows or precedes it in both."""
    places: Places = [None] * len(old.tokens)
    theirs, ours = old.unique_lines(), new.unique_lines()
    shared = theirs.keys() & ours.keys()
    for text in shared:
        _match_words(old, theirs[text], new, ours[text], places)
    old_gaps, new_gaps = _gaps(old, theirs, shared), _gaps(new, ours, shared)
    for side in (0, 1):
        by_neighbour = {neighbours[side]: neighbours for neighbours in new_gaps}
        for neighbours in list(old_gaps):
            if partner := by_neighbour.get(neighbours[side]):
                _match_words(old, old_gaps.pop(neighbours), new, new_gaps.pop(partner), places)
    return places


def places_by_entry(old: Version, new: Version, find: Entries) -> Places:
    """Match each entry of a catalogue with the one of the same key alone, so that no state passes to another."""
    places: Places = [None] * len(old.tokens)
    theirs, ours = old.entries(find), new.entries(find)
    for key in theirs.keys() & ours.keys():
        _match_words(old, theirs[key], new, ours[key], places)
    _match_words(old, _outside(old, theirs.values()), new, _outside(new, ours.values()), places)
    return places


def _outside(version: Version, spans: Iterable[range]) -> list[int]:
    inside = {place for span in spans for place in span}
    return [place for place in range(len(version.tokens)) if place not in inside]


def _gaps(version: Version, lines: dict[str, range], anchors: set[str]) -> dict[tuple[str, str], range]:
    """Return what lies between the anchors, by the anchors before and after it."""
    size = len(version.tokens)
    found = [("", range(0)), *(item for item in lines.items() if item[0] in anchors), ("", range(size, size))]
    gaps = {(first, second): range(before.stop, after.start) for (first, before), (second, after) in pairwise(found)}
    return {neighbours: gap for neighbours, gap in gaps.items() if gap}


def _match_by_layout(old: Version, before: range, new: Version, after: range, places: Places) -> None:
    """Pair paragraphs, or else lines, if there are as many of them, since rewritten ones may share no word."""
    for line_ends in (["\n", "\n"], ["\n"]):
        theirs, ours = _split(old, before, line_ends), _split(new, after, line_ends)
        if len(theirs) == len(ours) > 1:
            for their_part, our_part in zip(theirs, ours, strict=True):
                _match_words(old, their_part, new, our_part, places)
            return
    _match_words(old, before, new, after, places)


def _split(version: Version, span: range, line_ends: list[str]) -> list[range]:
    size = len(line_ends)
    cuts = [end for end in span[size:] if version.tokens[end - size : end] == line_ends]
    return [range(start, end) for start, end in pairwise([span.start, *cuts, span.stop])]


def _match_words(old: Version, before: Sequence[int], new: Version, after: Sequence[int], places: Places) -> None:
    theirs, ours = [old.tokens[place] for place in before], [new.tokens[place] for place in after]
    for their_place, our_place in _equal_places(theirs, ours):
        places[before[their_place]] = after[our_place]


def _equal_places(first: list[str], second: list[str]) -> Iterable[tuple[int, int]]:
    if len(first) * len(second) <= _LARGEST_TABLE:
        edits = LCSseq.editops(first, second)
    else:  # This matches fewer tokens, but needs little memory, and its time follows the number of differences.
        edits = Levenshtein.editops(first, second, score_hint=64)
    for block in edits.as_matching_blocks():
        yield from zip(range(block.a, block.a + block.size), range(block.b, block.b + block.size), strict=True)
