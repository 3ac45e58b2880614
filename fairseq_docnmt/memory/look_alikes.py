"""A sentence with one of its differences from a near match undone. Its translation must not fit that one better."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel

from fairseq_docnmt.text.words import UNSPACED, WORD

_LONGEST_CHANGE = 3
"""In words. A model does not overlook more."""
_ENOUGH_AROUND, _MOST_A_SIDE = 3, 2
"""So many equal words must stand around a change. An end of the sentence counts as all that its side can give."""


def look_alikes(sentence: str, match: str) -> Iterator[str]:
    """Yield the sentence with the match's words at one place, for each small change. Case and signs are none."""
    own, theirs = _pieces(sentence), _pieces(match)
    blocks = Indel.opcodes(_compared(own), _compared(theirs)).as_matching_blocks()
    start, their_start, before = 0, 0, _MOST_A_SIDE
    for end, their_end, equal in blocks:
        after = (
            _MOST_A_SIDE if (end + equal, their_end + equal) == (len(own), len(theirs)) else min(equal, _MOST_A_SIDE)
        )
        size = max(end - start, their_end - their_start)
        if 0 < size <= _LONGEST_CHANGE and before + after >= _ENOUGH_AROUND:
            yield "".join([*own[:start], *theirs[their_start:their_end], *own[end:]]).strip()
        start, their_start, before = end + equal, their_end + equal, min(equal, _MOST_A_SIDE)


def _pieces(text: str) -> list[str]:
    """Return each word with the signs that touch it and the space after it."""
    pieces = [""]
    for chunk in text.split():
        for piece in [*chunk[:-1], f"{chunk[-1]} "] if UNSPACED.search(chunk) else [f"{chunk} "]:
            if WORD.search(piece) and WORD.search(pieces[-1]):
                pieces.append("")
            pieces[-1] += piece
    return pieces


def _compared(pieces: Sequence[str]) -> list[str]:
    return ["".join(WORD.findall(piece.casefold())) for piece in pieces]
