"""The one loop from a sentence to its translation: attempt, decode, check, remedy, choose."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Sentence
from fairseq_docnmt.translation.checks import checked, shared_by_the_beam
from fairseq_docnmt.translation.choice import faults, ranked
from fairseq_docnmt.translation.halves import first_half, joined, needs_halves, second_half
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.own_context import OwnContext
from fairseq_docnmt.translation.remedies import next_attempt
from fairseq_docnmt.translation.rounds import Work, finish, together
from fairseq_docnmt.translation.term_fit import has_its_term


@dataclass(frozen=True)
class Loop:
    """Without `handling` there is no text, and so only the checks and remedies on tokens apply."""

    decoder: Decoder
    handling: Handling | None = None

    def run(self, sentences: Sequence[Sentence], history: History) -> list[list[Candidate]]:
        """Return each sentence's candidates, best first. The best becomes context for the sentences that follow."""
        if self.decoder.context.output_depth:
            return OwnContext(sentences, history, self.decoder, self._from_the_start).run()
        return self.settle([Attempt(each, each.wording, history.context_for(each)) for each in sentences])

    def settle(self, attempts: Sequence[Attempt]) -> list[list[Candidate]]:
        """Go on from each sentence's first attempt until no remedy is left, and rank all that was found."""
        return finish(map(self._from_the_start, attempts), self.decoder)

    def _from_the_start(self, first: Attempt) -> Work[list[Candidate]]:
        return self._settling(replace(first, is_pruned=self.decoder.prunes))

    def _settling(self, attempt: Attempt | None) -> Work[list[Candidate]]:
        candidates: list[Candidate] = []
        while attempt:
            if needs_halves(attempt, self.decoder):
                found = yield from Loop(self.decoder)._in_halves(attempt)
            else:
                (found,) = yield [attempt]
            candidates += self._check(found)
            attempt = next_attempt(candidates, self.decoder, self.handling)
        return ranked(candidates)

    def _in_halves(self, whole: Attempt) -> Work[list[Candidate]]:
        """Each half goes round this loop as a sentence of its own, and the second has the first as context."""
        first = first_half(whole, self.decoder)
        if self.decoder.context.output_depth:
            firsts = yield from self._settling(first)
            seconds = yield from self._settling(second_half(whole, first, firsts[:1]))
        else:
            firsts, seconds = yield from together(map(self._settling, (first, second_half(whole, first, []))))
        return joined(whole, firsts, seconds)

    def _check(self, found: Iterable[Candidate]) -> Iterator[Candidate]:
        """Checking is slow, so an attempt's hypotheses are read only until enough have said what it can give."""
        enough, shared = 0, list[Finding]()
        for candidate in found:
            candidate = checked(candidate, self.decoder, self.handling)
            if candidate.rank == 0:
                shared = shared_by_the_beam(candidate)
            inherited = [finding for finding in shared if not candidate.has(finding.code)]
            yield replace(candidate, findings=(*candidate.findings, *inherited))
            is_sound = not (any(faults(candidate)) or candidate.count(Severity.UNFIT))
            enough += is_sound or bool(shared) or has_its_term(candidate)
            if self.handling and enough == (self.handling.nbest or 1):
                return
