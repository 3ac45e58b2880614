"""Whether a window's translation has lost or repeated something, judged by token ids."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from fairseq_docnmt.data.examples import Example

_USUAL_GROWTH = (0.8, 2.0)
"""Tokens of a translation for each of its source. Outside these, it is compared with the sentence's own."""
_AGREEING_LENGTHS = (0.75, 1.4)
"""Tokens of a translation for each of the sentence's own."""
_SLACK = 2
_TELLING_RUN = 5
"""So many tokens more in common with an earlier sentence are no chance."""


def is_doubtful(example: Example, tokens: list[int]) -> bool:
    """Whether a window's translation is worth a second search, for the sentence alone."""
    source_repeats = _longest_repeat(example.source.tolist(), example.source_before)
    repeats = _longest_repeat(tokens, example.target_before) >= _TELLING_RUN + source_repeats
    return repeats or not _is_within(len(tokens), len(example.source), _USUAL_GROWTH)


def is_worse(example: Example, tokens: list[int], alone: list[int]) -> bool:
    """Whether a window's translation should give way to that of the sentence alone."""
    earlier = example.target_before
    repeats = _longest_repeat(tokens, earlier) >= _TELLING_RUN + _longest_repeat(alone, earlier)
    # Following the earlier wording is what context is for, but saying it again takes more tokens.
    return (repeats and len(tokens) > len(alone) + _SLACK) or not _is_within(len(tokens), len(alone), _AGREEING_LENGTHS)


def _is_within(length: int, other: int, ratios: tuple[float, float]) -> bool:
    return ratios[0] * other - _SLACK <= length <= ratios[1] * other + _SLACK


def _longest_repeat(tokens: list[int], earlier: Sequence[np.ndarray]) -> int:
    matchers = (SequenceMatcher(None, tokens[:-1], ids[:-1].tolist(), autojunk=False) for ids in earlier)
    return max((matcher.find_longest_match().size for matcher in matchers), default=0)
