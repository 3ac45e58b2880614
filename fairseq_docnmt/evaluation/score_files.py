"""Scoring files: which of their texts is the output, and which the reference."""

import logging
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from typing_extensions import Unpack

from fairseq_docnmt.corpus.aligned import AlignedFiles
from fairseq_docnmt.corpus.choosing import ALL, choose
from fairseq_docnmt.corpus.texts import Text, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.scores import ScoreKeywords, Scores, score
from fairseq_docnmt.formats import plain, po, tmx, wmt_xml, xliff
from fairseq_docnmt.formats.format import HYPOTHESIS, REFERENCE, SOURCE
from fairseq_docnmt.text.language_names import is_known_language

logger = logging.getLogger(__name__)

_MAY_LACK_REFERENCES = (wmt_xml.FORMAT, tmx.FORMAT, xliff.FORMAT, po.FORMAT)
"""WMT's files hold test suites that have none, and translators' files what is not translated yet."""


class SystemOutput(NamedTuple):
    """One system's text."""

    text: Text
    system: str | None
    """Its name, in a file that holds several."""
    is_in_doubt: bool
    """Whether the file calls it something else, although its format can mark output."""

    @property
    def name(self) -> str:
        return f"{self.text}:{self.system}" if self.system else str(self.text)


def score_files(
    hypotheses: Sequence[str | Path | SystemOutput],
    references: Sequence[str | Path],
    *,
    docids: str | Path | None = None,
    source: str | Path | None = None,
    target_lang: str | None = None,
    ref_names: Sequence[str] = (),
    **options: Unpack[ScoreKeywords],
) -> Scores:
    """Score files in any format. Of one with several systems, each is scored. `options` are those of `score`."""
    outputs = []
    for given in hypotheses:
        outputs += [given] if isinstance(given, SystemOutput) else outputs_in(given, target_lang)
    wanted = [text for path in references for text in _references_in(path, outputs, target_lang, ref_names)]
    texts = [*wanted, *(output.text for output in outputs), *(choose(texts_in(source), SOURCE) if source else [])]
    _require_same_order(texts)
    rows = list(AlignedFiles(texts, docids, keeps_spaces=True).sentences())
    if wanted[0].format in _MAY_LACK_REFERENCES:
        rows, count = [row for row in rows if any(row.texts[: len(wanted)])], len(rows)
        if 0 < len(rows) < count:
            logger.warning(f"{count - len(rows):,} segments have no reference in {wanted[0]}, and are not scored")
    if not rows:
        raise UserError(f"{references[0]} is empty. Scoring needs at least one sentence.")
    columns = list(zip(*(row.texts for row in rows), strict=True))
    systems = list(zip(outputs, columns[len(wanted) :], strict=False))
    words = [[line.split() for line in column] for column in columns[: len(wanted)]]
    for output, lines in systems:
        _check_output(output, [line.split() for line in lines] in words, wanted[0])
    starts = [index for index, row in enumerate(rows) if row.opens_document or index == 0]
    return score(
        [(output.name, lines) for output, lines in systems],
        columns[: len(wanted)],
        document_starts=starts if len(starts) > 1 or rows[0].document_id else None,
        source=columns[-1] if source else None,
        languages=(_known(texts[-1].language) if source else None, target_lang or _known(wanted[0].language)),
        **options,
    )


def outputs_in(path: str | Path, language: str | None = None) -> list[SystemOutput]:
    everything = texts_in(path)
    texts = choose(everything, HYPOTHESIS, language, [ALL])
    role = texts[0].part.role
    if role == SOURCE and not (language and texts[0].language):
        raise UserError(
            f"{texts[0]} holds only a source text, and no system's output. If that is the output, name its language with -t."
        )
    is_in_doubt = role == REFERENCE and len(everything) > 1 and not texts[0].format.is_from_translators
    names = [text.part.name or str(number) for number, text in enumerate(texts, 1)] if texts[1:] else [None]
    return [SystemOutput(text, name, is_in_doubt) for text, name in zip(texts, names, strict=True)]


def _known(language: str | None) -> str | None:
    return language if is_known_language(language or "") else None


def _references_in(
    path: str | Path, outputs: Sequence[SystemOutput], language: str | None, names: Sequence[str]
) -> list[Text]:
    everything = texts_in(path)
    texts = choose(everything, REFERENCE, language, names)
    first = texts[0]
    # Test sets are used in both directions, so a source is a reference if it is in the output's language.
    is_reversed = first.language and (language or all(output.text.language == first.language for output in outputs))
    if first.part.role == SOURCE and not is_reversed:
        raise UserError(
            f"{first} holds only a source text, and no reference. If that is the reference, name its language with -t."
        )
    if first.part.role == HYPOTHESIS and len(everything) > 1:
        raise UserError(
            f"{first} holds a system's output, but no reference. To score against that, `docnmt convert` it first."
        )
    return texts


def _check_output(output: SystemOutput, equals_reference: bool, reference: Text) -> None:
    text = output.text
    if output.is_in_doubt and equals_reference:
        raise UserError(
            f"{text} holds no system's output: its `{text.part.name or REFERENCE}` is the reference itself. Call the "
            "output `hypothesis`, or <hyp> in XML."
        )
    if output.is_in_doubt:
        logger.warning(f"{text} marks nothing as a system's output, so its `{text.part.name or REFERENCE}` is scored")
    languages = [text.language or "", reference.language or ""]
    if languages[0] != languages[1] and all(map(is_known_language, languages)):
        if text.part.language and reference.part.language:
            raise UserError(
                f"{text} is in {languages[0]} but the reference is in {languages[1]}. Check the files, or add -t."
            )
        logger.warning(f"{text} seems to be in {languages[0]}, but the reference in {languages[1]}")


def _require_same_order(texts: Sequence[Text]) -> None:
    """Formats spell their ids differently, but where two have the same ones, their order must agree."""
    marked = {text.path: text for text in texts if text.format is not plain.FORMAT}
    if len({id(text.format) for text in marked.values()}) < 2:
        return
    orders = {}
    for text in marked.values():
        ids = (segment.document.id or "" for segment in text.segments() if segment.document)
        orders[text] = [name for name, _ in groupby(ids)]
    (first, order), *others = orders.items()
    for text, other in others:
        if other != order and sorted(other) == sorted(order):
            raise UserError(f"{first} and {text} have the same documents in another order. Both must have the same.")
