"""Which of a sentence's candidates is the best."""

from collections.abc import Sequence

from fairseq_docnmt.findings import Severity
from fairseq_docnmt.translation.attempts import Candidate


def faults(candidate: Candidate) -> tuple[int, int, int]:
    return candidate.count(Severity.FATAL), candidate.count(Severity.MAJOR), candidate.count(Severity.MINOR)


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drop what is unfit, rejected or replaced, and sort the rest by faults and strain. A tie goes to the earlier."""
    rejected = {candidate.attempt for candidate in candidates if candidate.count(Severity.REJECTED)}
    accepted = [each for each in candidates if each.attempt not in rejected and not each.count(Severity.UNFIT)]
    replaced = {candidate.attempt.replaces.attempt for candidate in accepted if candidate.attempt.replaces}
    standing = [candidate for candidate in accepted if candidate.attempt not in replaced]
    return sorted(standing, key=lambda candidate: (*faults(candidate), candidate.strain))
