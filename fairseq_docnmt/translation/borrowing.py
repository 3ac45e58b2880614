"""The checks that near matches have lent only their wording.

A beam can follow a match past a small change, such as a negation, in steps of which none is unlikely enough for a veto.
The whole translation then fits the match's words at that place better than the sentence's own. It can also jump to a
clause that some match has, over one that none has, or take a negation from a match's translation, as from *n'est pas
nul* for *is nonzero*.
"""

import html
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.evaluation.negation import changes_negation
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.bpe import CONTINUES
from fairseq_docnmt.text.spacing import spaced
from fairseq_docnmt.translation.attempts import Attempt, Candidate

_TELLING_GAIN = 3.5
"""In nats. If the model's own translation tells the two apart by less than this more, they mean much the same."""
_SHORT, _CLAUSE_TOKENS = 0.82, 6
"""An output may have lost a clause if it has this share of the tokens that it should, and lacks so many."""


def with_margins(found: Sequence[list[Candidate]], decoder: Decoder) -> list[list[Candidate]]:
    """Score the leaders of many attempts in one batch, each for its sentence and for the sentence's look-alikes."""
    sources = [_sources_to_compare(best.attempt) for best, *_ in found]
    pairs = zip(sources, found, strict=True)
    examples = [Example(ids, best.tokens.cpu().numpy()) for own, (best, *_) in pairs for ids in own]
    scores, measured = iter(decoder.likelihoods(examples) if examples else ()), []
    for own, (best, *others) in zip(sources, found, strict=True):
        likelihoods = list(islice(scores, len(own)))
        measured.append([replace(best, margins=tuple(likelihoods[0] - other for other in likelihoods[1:])), *others])
    return measured


def borrowed_meaning(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    voters = candidate.attempt.example.voters
    if voters and candidate.rank == 0 and not candidate.halves:
        growth = sum(len(match.target) for match in voters.matches) / sum(len(match.source) for match in voters.matches)
        is_short = _is_short(candidate, growth * len(candidate.attempt.wording.ids))
        if min(candidate.margins, default=0) < 0 or is_short or _changes_negation(candidate, decoder):
            yield Finding("borrowed", "the output seems to say what a near match says", Severity.DOUBT)


def no_truer_alone(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    doubted = candidate.attempt.replaces
    if candidate.rank == 0 and doubted and candidate.attempt.reason == "borrowed":
        margins = zip(doubted.margins, candidate.margins, strict=False)
        follows_the_source = any(before < min(0, after - _TELLING_GAIN) for before, after in margins)
        mends_negation = _changes_negation(doubted, decoder) and not _changes_negation(candidate, decoder)
        runs_on = len(candidate.tokens) > decoder.limit(candidate.attempt.example)
        if runs_on or not (follows_the_source or mends_negation or _is_short(doubted, len(candidate.tokens))):
            yield Finding("no-truer", "the model alone says the same", Severity.REJECTED)


def _sources_to_compare(attempt: Attempt) -> list[np.ndarray]:
    sentence = attempt.sentence
    is_in_question = sentence.look_alikes and (attempt.uses_memory or attempt.reason == "borrowed")
    return [sentence.wording.ids, *sentence.look_alikes] if is_in_question else []


def _is_short(candidate: Candidate, expected: float) -> bool:
    return len(candidate.tokens) <= min(_SHORT * expected, expected - _CLAUSE_TOKENS)


def _changes_negation(candidate: Candidate, decoder: Decoder) -> bool:
    sides = (decoder.source_dictionary, candidate.attempt.wording.ids), (decoder.target_dictionary, candidate.tokens)
    texts = ("".join(spaced([symbols[index] for index in ids[:-1].tolist()])) for symbols, ids in sides)
    # BPE marks the pieces of a word, and Moses writes an apostrophe as an entity.
    return changes_negation(*(html.unescape(text.replace(CONTINUES, "")) for text in texts))
