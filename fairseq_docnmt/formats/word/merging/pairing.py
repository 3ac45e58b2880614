"""Which block of one version is which of another."""

from collections.abc import Hashable, Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq

from fairseq_docnmt.formats.word.merging.comparing import exact
from fairseq_docnmt.formats.word.merging.version import Version, Xml, name_of, text_of

_LEAST_LIKENESS = 50
_LOOKAHEAD = 30
_COMPARED_CHARACTERS = 1000


def paired(
    first: Sequence[Xml], second: Sequence[Xml], keys: tuple[Sequence[Hashable], Sequence[Hashable]]
) -> dict[int, int]:
    """Pair places, in order: those with equal keys, and between them the blocks that are most alike."""
    numbers: dict[Hashable, int] = {}
    first_numbers, second_numbers = ([numbers.setdefault(key, len(numbers)) for key in side] for side in keys)
    pairs: dict[int, int] = {}
    done = 0, 0
    for match in LCSseq.editops(first_numbers, second_numbers).as_matching_blocks():
        between = _by_likeness(first[done[0] : match.a], second[done[1] : match.b])
        pairs |= {done[0] + one: done[1] + other for one, other in between.items()}
        pairs |= {match.a + step: match.b + step for step in range(match.size)}
        done = match.a + match.size, match.b + match.size
    return pairs


def paired_by_text(first: Sequence[Xml], second: Sequence[Xml]) -> dict[int, int]:
    first_keys, second_keys = ([(block.tag, text_of(block)) for block in side] for side in (first, second))
    return paired(first, second, (first_keys, second_keys))


def matching_lists(base: Version, reviewed: Version, new: Version) -> dict[str, str]:
    """Return the reviewer's id for each list of the new version whose definition the source has not changed."""
    before, theirs, after = (_list_items(version) for version in (base, reviewed, new))
    to_theirs, matches = paired_by_text(list(before), list(theirs)), dict[str, str]()
    before_ids, their_ids, after_ids = (list(items.values()) for items in (before, theirs, after))
    for old, now in paired_by_text(list(before), list(after)).items():
        if old in to_theirs and after_ids[now] not in matches:
            definition = [exact(base, each) for each in base.list_definition(before_ids[old])]
            if definition == [exact(new, each) for each in new.list_definition(after_ids[now])]:
                matches[after_ids[now]] = their_ids[to_theirs[old]]
    return matches


def _list_items(version: Version) -> dict[Xml, str]:
    """Return each paragraph that is in a list, with the list's id."""
    ids = {each: version.value(each.find("{*}pPr/{*}numPr/{*}numId")) for each in version.body.iter("{*}p")}
    return {paragraph: identifier for paragraph, identifier in ids.items() if identifier not in ("", "0")}


def _by_likeness(first: Sequence[Xml], second: Sequence[Xml]) -> dict[int, int]:
    if list(map(name_of, first)) == list(map(name_of, second)):
        return {place: place for place in range(len(first))}
    texts = [text_of(block)[:_COMPARED_CHARACTERS] for block in second]
    pairs, start = {}, 0
    for place, block in enumerate(first):
        text = text_of(block)[:_COMPARED_CHARACTERS]
        near = [other for other in range(start, min(len(second), start + _LOOKAHEAD)) if second[other].tag == block.tag]
        likeness = {other: fuzz.ratio(text, texts[other]) for other in near}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is not None and likeness[best] >= _LEAST_LIKENESS:
            pairs[place], start = best, best + 1
    return pairs
