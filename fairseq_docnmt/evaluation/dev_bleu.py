"""BLEU of one translation after another on the same dev set, and whether a lead there is more than noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sacrebleu.metrics import BLEUScore

from fairseq_docnmt.evaluation import quotes
from fairseq_docnmt.evaluation.bleu import make_bleu
from fairseq_docnmt.evaluation.significance import paired_bootstrap, paired_standard_error

LEAST_LEAD = 0.2
"""In BLEU. Systems that differ in a few lines have so small a standard error that any trifle would exceed it."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The score of one translation of the dev set."""

    bleu: float
    statistics: np.ndarray = field(repr=False)
    """(sentences, counts): sacreBLEU's lengths and n-gram matches."""


class DevBleu:
    """A meter that gives the BLEU of `score`, and warns of other quotes at most once."""

    def __init__(
        self, references: Sequence[Sequence[str]], tokenize: str | None = None, straight_quotes: bool = False
    ) -> None:
        self.straight_quotes, self._has_warned = straight_quotes, False
        self.references = [quotes.normalize_for_scoring(reference, straight_quotes) for reference in references]
        self.metric = make_bleu("sacrebleu", False, tokenize, self.references[0])

    def __call__(self, lines: Sequence[str]) -> float:
        """Score a translation of the whole set."""
        return self.measure(lines).bleu

    def measure(self, lines: Sequence[str]) -> Measured:
        """Score a translation of the whole set, and keep what a comparison with another needs."""
        if len(lines) != len(self.references[0]):
            raise ValueError(f"There are {len(lines)} translations of {len(self.references[0])} sentences.")
        lines = quotes.normalize_for_scoring(lines, self.straight_quotes)
        self._has_warned = self._has_warned or quotes.warn_of_other_quotes("the output", lines, self.references[0])
        statistics = np.array(self.metric._extract_corpus_statistics(lines, self.references))
        return Measured(self._bleu_of(statistics.sum(0).tolist()), statistics)

    def p_value(self, a: Measured, b: Measured) -> float:
        """Return the two-sided p-value of the paired bootstrap, as `docnmt score` reports it."""
        return paired_bootstrap(a.statistics, b.statistics, self._bleu_of)

    def noise(self, a: Measured, b: Measured) -> float:
        """Return the largest gap in BLEU between two translations that still counts as noise.

        That is one standard error of their paired difference, and at least `LEAST_LEAD`. A choice has to be made
        either way, and a test at 5% would throw away many real gains on a dev set of a few hundred lines.
        """
        return max(paired_standard_error(a.statistics, b.statistics, self._bleu_of), LEAST_LEAD)

    def is_within_noise(self, candidate: Measured, leader: Measured) -> bool:
        """Return whether the candidate is behind the leader by no more than their `noise`."""
        return leader.bleu - candidate.bleu <= self.noise(candidate, leader)

    def simplest_within_noise(self, measured: Sequence[Measured]) -> int:
        """Given candidates from the simplest on, return the index of the first that is within noise of the best."""
        leader = max(measured, key=lambda candidate: candidate.bleu)
        return next(index for index, candidate in enumerate(measured) if self.is_within_noise(candidate, leader))

    def of_batch(self, indices: Sequence[int], lines: Sequence[str]) -> BLEUScore:
        """Score the translations of some sentences. fairseq adds up the counts of all batches."""
        references = [[reference[index] for index in indices] for reference in self.references]
        return self.metric.corpus_score(quotes.normalize_for_scoring(lines, self.straight_quotes), references)

    @property
    def signature(self) -> str:
        """Return sacreBLEU's signature, which is known once the meter has scored."""
        return f"{self.metric.get_signature()}{quotes.SIGNATURE * self.straight_quotes}"

    def _bleu_of(self, counts: Sequence[int]) -> float:
        return self.metric._compute_score_from_stats(list(counts)).score
