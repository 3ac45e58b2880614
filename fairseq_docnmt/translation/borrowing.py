"""The checks that a near match has lent only its wording.

A beam can follow a match past a small change, such as a negation, in steps of which none is unlikely enough for a veto.
The whole translation then fits the match's words at that place better than the sentence's own.
"""

from collections.abc import Iterator

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.translation.attempts import Candidate

_TELLING_GAIN = 3.5
"""In nats. If the model's own translation tells the two apart by less than this more, they mean much the same."""


def borrowed_meaning(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    has_votes = candidate.attempt.uses_memory and candidate.rank == 0 and not candidate.halves
    if has_votes and any(margin < 0 for margin in _margins(candidate, decoder)):
        yield Finding("borrowed", "the output seems to say what a near match says", Severity.DOUBT)


def no_truer_alone(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    doubted = candidate.attempt.replaces
    if candidate.rank == 0 and doubted and candidate.attempt.reason == "borrowed" and not candidate.halves:
        margins = zip(_margins(doubted, decoder), _margins(candidate, decoder), strict=True)
        if not any(before < min(0, after - _TELLING_GAIN) for before, after in margins):
            yield Finding("no-truer", "the model alone says the same", Severity.REJECTED)


def _margins(candidate: Candidate, decoder: Decoder) -> list[float]:
    """Return by how much the translation is likelier for its sentence than for each look-alike."""
    sentence, target = candidate.sentence, candidate.tokens.cpu().numpy()
    if not sentence.look_alikes:
        return []
    own, *others = decoder.likelihoods([Example(ids, target) for ids in (sentence.wording.ids, *sentence.look_alikes)])
    return [own - other for other in others]
