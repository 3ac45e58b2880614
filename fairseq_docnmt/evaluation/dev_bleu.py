"""BLEU of one translation after another on the same dev set."""

from collections.abc import Sequence

from fairseq_docnmt.evaluation import quotes
from fairseq_docnmt.evaluation.bleu import make_bleu


class DevBleu:
    """Gives what `score` gives, without chrF, and warns of other quotes at most once."""

    def __init__(
        self, references: Sequence[Sequence[str]], tokenize: str | None = None, straight_quotes: bool = False
    ) -> None:
        self.straight_quotes, self._has_warned = straight_quotes, False
        self.references = [quotes.tidy(reference, straight_quotes) for reference in references]
        self.metric = make_bleu("sacrebleu", False, tokenize, self.references[0])

    def __call__(self, lines: Sequence[str]) -> float:
        lines = quotes.tidy(lines, self.straight_quotes)
        self._has_warned = self._has_warned or quotes.warn_of_other_quotes("the output", lines, self.references[0])
        return self.metric.corpus_score(lines, self.references).score

    @property
    def signature(self) -> str:
        """Known once it has scored."""
        return f"{self.metric.get_signature()}{quotes.SIGNATURE * self.straight_quotes}"
