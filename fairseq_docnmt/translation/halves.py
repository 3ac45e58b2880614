"""Translating a sentence in two halves, where the model would stop writing before its end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fairseq_docnmt.data.languages import EOS
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.halving import middle_cut
from fairseq_docnmt.text.spacing import spaced
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Context, Sentence, Wording

_SURELY_TOO_LONG = 0.75
"""A share of the longest output. Translations outgrow their source, and a model near its limit drops whole clauses."""


def needs_halves(attempt: Attempt, decoder: Decoder) -> bool:
    """Whether the attempt asks for halves, or is too long to be worth trying whole."""
    if attempt.in_halves or decoder.longest_output is None:
        return attempt.in_halves
    return len(attempt.wording.ids) > max(2, _SURELY_TOO_LONG * decoder.writable(attempt.example.alone()))


def first_half(whole: Attempt, decoder: Decoder) -> Attempt:
    """Return the first attempt at the first half, whose next sentence is the second."""
    ids = whole.wording.ids
    cut = middle_cut(spaced([decoder.source_dictionary[index] for index in ids[:-1]]))
    return _attempt_at(np.append(ids[:cut], EOS), whole, replace(whole.context, next_source=ids[cut:]))


def second_half(whole: Attempt, first: Attempt, written: Sequence[Candidate]) -> Attempt:
    """`written` has the first half's translation, for a model that reads it."""
    context, rest = whole.context, whole.wording.ids[len(first.wording.ids) - 1 :]
    sources = *context.sources, first.wording.ids
    targets = *context.targets, *(each.tokens.cpu().numpy() for each in written)
    return _attempt_at(rest, whole, Context(sources, targets, context.next_source))


def joined(whole: Attempt, firsts: Sequence[Candidate], seconds: Sequence[Candidate]) -> list[Candidate]:
    """Join the halves' candidates, rank by rank."""
    candidates = []
    for rank, (first, second) in enumerate(zip(firsts, seconds, strict=False)):
        tokens = torch.cat([first.tokens[:-1], second.tokens])
        log_probs = torch.cat([first.log_probs[:-1], second.log_probs])
        candidates.append(Candidate(whole, rank, tokens, log_probs, log_probs.mean(), halves=(first, second)))
    return candidates


def _attempt_at(ids: np.ndarray, whole: Attempt, context: Context) -> Attempt:
    half = Sentence(whole.sentence.document, whole.sentence.position, Wording(ids), voters=whole.example.voters)
    return Attempt(half, half.wording, context, limits=whole.limits.bans, is_pruned=whole.is_pruned)
