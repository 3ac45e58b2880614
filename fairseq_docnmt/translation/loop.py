"""The one loop from a sentence to its translation: attempt, decode, check, remedy, choose."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Sentence
from fairseq_docnmt.translation.borrowing import with_margins
from fairseq_docnmt.translation.checks import checked, shared_by_the_beam
from fairseq_docnmt.translation.choice import faults, ranked
from fairseq_docnmt.translation.halves import first_half, joined, needs_halves, second_half
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.history import History
from fairseq_docnmt.translation.remedies import next_attempt
from fairseq_docnmt.translation.term_fit import has_its_term


@dataclass(frozen=True)
class Loop:
    """Without `handling` there is no text, and so only the checks and remedies on tokens apply."""

    decoder: Decoder
    handling: Handling | None = None

    def run(self, sentences: Sequence[Sentence], history: History) -> list[list[Candidate]]:
        """Return each sentence's candidates, best first. The best becomes context for the sentences that follow."""
        found = {}
        for wave in history.waves(sentences):
            attempts = [Attempt(sentence, sentence.wording, history.context_for(sentence)) for sentence in wave]
            for sentence, candidates in zip(wave, self.settle(attempts), strict=True):
                history.add_output(sentence, candidates[0].tokens.cpu().numpy())
                found[sentence] = candidates
        return [found[sentence] for sentence in sentences]

    def settle(self, attempts: Sequence[Attempt]) -> list[list[Candidate]]:
        """Go on from each sentence's first attempt until no remedy is left, and rank all that was found."""
        candidates: dict[Sentence, list[Candidate]] = {attempt.sentence: [] for attempt in attempts}
        while attempts:
            for attempt, found in self._decode(attempts):
                candidates[attempt.sentence] += self._check(found)
            further = (next_attempt(candidates[each.sentence], self.decoder, self.handling) for each in attempts)
            attempts = list(filter(None, further))
        return list(map(ranked, candidates.values()))

    def _decode(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Attempt, list[Candidate]]]:
        whole, halved = list[Attempt](), list[Attempt]()
        for attempt in attempts:
            (halved if needs_halves(attempt, self.decoder) else whole).append(attempt)
        decoded = []
        for attempt, found in zip(whole, self.decoder.decode_all([each.example for each in whole]), strict=True):
            scored = [(each["tokens"], each["positional_scores"], each["score"]) for each in found]
            decoded.append([Candidate(attempt, rank, *hypothesis) for rank, hypothesis in enumerate(scored)])
        yield from zip(whole, with_margins(decoded, self.decoder), strict=True)
        # Each half goes round this loop as a sentence of its own, and the second has the first as context.
        firsts = Loop(self.decoder).settle([first_half(attempt, self.decoder) for attempt in halved])
        seconds = Loop(self.decoder).settle(list(map(second_half, halved, firsts)))
        yield from zip(halved, map(joined, halved, firsts, seconds), strict=True)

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
