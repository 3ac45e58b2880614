"""Bookmarks and the ranges of comments, whose two ends stand among the runs and not around them."""

import re

from fairseq_docnmt.formats.word.nodes import Group, Kept, Node, text_of
from fairseq_docnmt.text.words import has_words

_ENDS = {
    "bookmarkEnd": "bookmarkStart",
    "commentRangeEnd": "commentRangeStart",
    "permEnd": "permStart",
    "moveToRangeEnd": "moveToRangeStart",
}
RANGE_MARKS = {*_ENDS, *_ENDS.values()}
NOISE_BOOKMARK = re.compile(r"_GoBack|_Hl[kt]|OLE_LINK")
"""Word leaves these wherever the cursor was or text was copied."""
_DEEPEST = 20


def with_ranges_folded(nodes: list[Node]) -> list[Node]:
    """Make a group of each range that starts and ends among these nodes, around words, and crosses no other."""
    folded: list[Node] = []
    starts: dict[tuple[str, str], int] = {}
    for node in _with_noise_at_the_edges(nodes):
        folded.append(node)
        if not isinstance(node, Kept):
            continue
        if node.kind in _ENDS.values() and len(starts) < _DEEPEST:
            starts[node.kind, node.text] = len(folded) - 1
        elif (start := starts.pop((_ENDS.get(node.kind, ""), node.text), None)) is not None:
            head, *inside, _ = folded[start:]
            if isinstance(head, Kept) and has_words(text_of(inside)) and not _has_half_a_field(inside):
                folded[start:] = [Group(head.raw, inside, node.raw, node.kind.removesuffix("End"))]
                starts = {key: place for key, place in starts.items() if place < start}
    return folded


def _has_half_a_field(nodes: list[Node]) -> bool:
    return any(isinstance(node, Kept) and node.kind in ("begin", "separate", "end") for node in nodes)


def _with_noise_at_the_edges(nodes: list[Node]) -> list[Node]:
    """Move the bookmarks that mean nothing to where they cut no word or phrase."""
    noise = {node.text for node in nodes if isinstance(node, Kept) and node.kind == "noiseStart"}

    def place(node: Node) -> int:
        if not isinstance(node, Kept):
            return 0
        return -1 if node.kind == "noiseStart" else int(node.kind == "bookmarkEnd" and node.text in noise)

    return sorted(nodes, key=place) if noise else nodes
