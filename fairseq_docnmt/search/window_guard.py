"""Replacing a window's translation by the sentence's own, where it seems to have lost or repeated something."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

import numpy as np

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.members import Hypothesis

Found = list[list[Hypothesis]]
_USUAL_GROWTH = (0.8, 2.0)
"""Tokens of a translation for each of its source. Outside these, it is compared with the sentence's own."""
_AGREEING_LENGTHS = (0.75, 1.4)
"""Tokens of a translation for each of the sentence's own."""
_SLACK = 2
_TELLING_RUN = 5
"""So many tokens more in common with an earlier sentence are no chance."""


def decode_guarded(
    decode: Callable[[Sequence[Example]], Found], has_window: Callable[[Example], bool], examples: Sequence[Example]
) -> Found:
    """Only a doubtful translation costs a second search."""
    found = decode(examples)
    windowed = [place for place, example in enumerate(examples) if has_window(example)]
    for place in windowed:
        found[place][0]["fell_back"] = False
    doubtful = [place for place in windowed if _is_doubtful(examples[place], found[place][0])]
    for place, own in zip(doubtful, decode([examples[p].alone() for p in doubtful]) if doubtful else [], strict=True):
        if _is_worse(examples[place], found[place][0], own[0]):
            own[0]["fell_back"], found[place] = True, own
    return found


def _is_doubtful(example: Example, best: Hypothesis) -> bool:
    tokens = best["tokens"].tolist()
    repeated = _longest_repeat(tokens, example.target_before)
    return (
        best["is_cut"]
        or not _is_within(len(tokens), len(example.source), _USUAL_GROWTH)
        or repeated >= _TELLING_RUN + _longest_repeat(example.source.tolist(), example.source_before)
    )


def _is_worse(example: Example, best: Hypothesis, own: Hypothesis) -> bool:
    tokens, own_tokens = best["tokens"].tolist(), own["tokens"].tolist()
    repeated, own_repeated = (_longest_repeat(ids, example.target_before) for ids in (tokens, own_tokens))
    return (
        best["is_cut"] > own["is_cut"]
        or not _is_within(len(tokens), len(own_tokens), _AGREEING_LENGTHS)
        # Following the earlier wording is what context is for, but saying it again takes more tokens.
        or (repeated >= _TELLING_RUN + own_repeated and len(tokens) > len(own_tokens) + _SLACK)
    )


def _is_within(length: int, other: int, ratios: tuple[float, float]) -> bool:
    return ratios[0] * other - _SLACK <= length <= ratios[1] * other + _SLACK


def _longest_repeat(tokens: list[int], earlier: Sequence[np.ndarray]) -> int:
    matchers = (SequenceMatcher(None, tokens[:-1], ids[:-1].tolist(), autojunk=False) for ids in earlier)
    return max((matcher.find_longest_match().size for matcher in matchers), default=0)
