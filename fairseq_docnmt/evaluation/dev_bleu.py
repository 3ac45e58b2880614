"""BLEU of one translation after another on the same dev set."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEUScore

from fairseq_docnmt.evaluation import quotes
from fairseq_docnmt.evaluation.bleu import make_bleu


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
        lines = quotes.normalize_for_scoring(lines, self.straight_quotes)
        self._has_warned = self._has_warned or quotes.warn_of_other_quotes("the output", lines, self.references[0])
        return self.metric.corpus_score(lines, self.references).score

    def of_batch(self, indices: Sequence[int], lines: Sequence[str]) -> BLEUScore:
        """Score the translations of some sentences. fairseq adds up the counts of all batches."""
        references = [[reference[index] for index in indices] for reference in self.references]
        return self.metric.corpus_score(quotes.normalize_for_scoring(lines, self.straight_quotes), references)

    @property
    def signature(self) -> str:
        """Return sacreBLEU's signature, which is known once the meter has scored."""
        return f"{self.metric.get_signature()}{quotes.SIGNATURE * self.straight_quotes}"
