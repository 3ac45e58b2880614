"""Which of a sentence's candidates is the best."""

from collections.abc import Sequence

from fairseq_docnmt.findings import Severity
from fairseq_docnmt.translation.attempts import Candidate


def faults(candidate: Candidate) -> tuple[int, int]:
    return candidate.count(Severity.MAJOR), candidate.count(Severity.MINOR)


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drop the attempts that were rejected or replaced, and sort the rest by faults. A tie goes to the earlier."""
    rejected = {candidate.attempt for candidate in candidates if candidate.count(Severity.REJECTED)}
    accepted = [candidate for candidate in candidates if candidate.attempt not in rejected]
    replaced = {candidate.attempt.replaces.attempt for candidate in accepted if candidate.attempt.replaces}
    return sorted((candidate for candidate in accepted if candidate.attempt not in replaced), key=faults)
