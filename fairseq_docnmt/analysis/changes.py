"""The sentences whose translation context changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.translation.translator import Translator


@dataclass(frozen=True)
class ChangedTranslation:
    line: int
    previous: str
    source: str
    alone: str
    in_context: str
    reference: str


def changed_translations(translator: Translator, rows: Sequence[Row]) -> list[ChangedTranslation]:
    """`rows` hold the source and then the reference."""
    in_context = translator.translate_rows(rows)
    alone = translator.translate_rows([row._replace(opens_document=True) for row in rows])
    return [
        ChangedTranslation(
            index + 1,
            "" if row.opens_document else rows[index - 1].texts[0],
            row.texts[0],
            without,
            within,
            row.texts[1],
        )
        for index, (row, without, within) in enumerate(zip(rows, alone, in_context, strict=True))
        if without != within
    ]
