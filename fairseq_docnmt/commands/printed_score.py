"""The score with which fairseq-generate ends."""

import logging
from collections.abc import Sequence
from typing import Any

from fairseq import scoring
from fairseq.data import Dictionary
from sacrebleu.metrics import BLEUScore

from fairseq_docnmt.commands.scored_text import UNKNOWN_IN_REFERENCE, ScoredText
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.search.flow import Hypothesis

logger = logging.getLogger(__name__)


class PrintedScore:
    """Stands in for fairseq's scorer. It gives the BLEU of `docnmt score`, or hands the same text to another metric."""

    def __init__(self, text: ScoredText) -> None:
        self.text = text
        self._lines: dict[int, str] = {}
        self._other_metric: Any = None

    def replace_next_scorer(self) -> None:
        """fairseq-generate does not ask the task for a scorer, but builds one just after the generator."""
        stock_build = scoring.build_scorer

        def build(choice: Any, dictionary: Dictionary) -> PrintedScore:
            scoring.build_scorer = stock_build
            if getattr(choice, "_name", choice) != "bleu":
                self._other_metric = stock_build(choice, dictionary)
            return self

        scoring.build_scorer = build

    def add_batch(self, indices: Sequence[int], found: Sequence[Sequence[Hypothesis]]) -> None:
        for index, (best, *_) in zip(indices, found, strict=True):
            self._lines[index] = self.text.line_of(best["tokens"].tolist())
            if self._other_metric:
                self._other_metric.add_string(self.text.references[0][index], self._lines[index])

    def add_string(self, reference: str, translation: str) -> None:
        """Ignore fairseq's strings, whose reference has passed through the dictionary."""

    def score(self) -> float:
        return self._other_metric.score() if self._other_metric else self._bleu().score

    def result_string(self) -> str:
        references = self.text.references[0]
        if unknown := sum(references[index].count(UNKNOWN_IN_REFERENCE) for index in self._lines):
            logger.warning(
                f"the references hold {unknown} unknown tokens, which match nothing; score the D- lines against the "
                "original text with `docnmt score`"
            )
        share = "" if len(self._lines) == len(references) else f" on {len(self._lines)} of {len(references)} sentences"
        return (self._other_metric.result_string() if self._other_metric else self._bleu_string()) + share

    def _bleu(self) -> BLEUScore:
        return self.text.bleu.of_batch(list(self._lines), list(self._lines.values()))

    def _bleu_string(self) -> str:
        """Keep the form of fairseq's line, which scripts read, and add sacreBLEU's signature."""
        try:
            bleu = self._bleu()
        except UserError as error:  # The translations are printed, and are good without a score.
            return f"no score; `docnmt score` on the D- lines gives one. {error}"
        precisions = "/".join(f"{precision:.1f}" for precision in bleu.precisions)
        lengths = f"BP={bleu.bp:.3f}, ratio={bleu.ratio:.3f}, syslen={bleu.sys_len}, reflen={bleu.ref_len}"
        return f"BLEU4 = {bleu.score:.2f}, {precisions} ({lengths}) {self.text.bleu.signature}"
