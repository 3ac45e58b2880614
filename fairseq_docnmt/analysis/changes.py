"""The sentences whose translation context changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure


@dataclass(frozen=True)
class ChangedTranslation:
    line: int
    previous: str
    source: str
    alone: str
    in_context: str
    reference: str


def changed_translations(
    ensemble: Ensemble, options: DecodingOptions | None, rows: Sequence[Row]
) -> list[ChangedTranslation]:
    """Translate with context and without. `rows` hold the source and then the reference."""
    in_context = translate_to_measure(ensemble, options, rows)
    alone = translate_to_measure(ensemble, options, [row._replace(opens_document=True) for row in rows])
    changes = []
    for index, (row, without, within) in enumerate(zip(rows, alone, in_context, strict=True)):
        if without != within:
            previous = previous_source(rows, index)
            changes.append(ChangedTranslation(index + 1, previous, row.texts[0], without, within, row.texts[1]))
    return changes


def previous_source(rows: Sequence[Row], index: int) -> str:
    return "" if rows[index].opens_document else rows[index - 1].texts[0]
