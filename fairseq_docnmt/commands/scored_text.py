"""The text on which validation and fairseq-generate compute BLEU: never subwords, and raw references if possible."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from fairseq.data import data_utils

from fairseq_docnmt.commands.text_codec import subwords_shown_by
from fairseq_docnmt.corpus.aligned import Row, references_of
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.evaluation.dev_bleu import DevBleu

UNKNOWN_IN_REFERENCE = "UNKNOWNTOKENINREF"
"""fairseq's stand-in for `<unk>`, which matches nothing and stays one word."""
Undo = Callable[[str], str]


class ScoredText:
    """One split's references, and the way from a translation's ids to text that compares with them.

    The pipeline undoes its own steps. `join` and `detokenize` are the user's flags, for those of other tools.
    """

    def __init__(
        self, output: Side, rows: Sequence[Row], join: Undo | None, detokenize: Undo | None, tokenize: str | None = None
    ) -> None:
        self.output, self.tokenize, pipeline = output, tokenize, output.text_pipeline
        self._steps: list[Undo] = []
        if pipeline.subword == "none" and (join := join or joining(subwords_shown_by(output))):
            self._steps.append(join)
        if detokenize and not pipeline.moses:
            self._steps.append(detokenize)
        self.references = [
            [self._finished(line.replace(output.dictionary.unk_word, UNKNOWN_IN_REFERENCE)) for line in reference]
            for reference in references_of(rows)
        ]

    def line_of(self, ids: Sequence[int]) -> str:
        return self._finished(self.output.decode(ids))

    @cached_property
    def bleu(self) -> DevBleu:
        return DevBleu(self.references, self.tokenize)

    def _finished(self, line: str) -> str:
        for step in self._steps:
            line = step(line)
        return line


def joining(post_process: str | None) -> Undo | None:
    """Return what a value of fairseq's --post-process does."""
    return partial(data_utils.post_process, symbol=post_process) if post_process else None
