"""Dropping training pairs without making neighbours of sentences that were apart."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fairseq_docnmt.corpus.aligned import Row

BLANK, TOO_LONG = "blank", "too_long"


def clean(rows: Iterable[Row], max_words: int, dropped: Counter[str]) -> Iterator[Row]:
    """Leave out pairs with a blank or overlong side, counting them in `dropped`. Each splits its document."""
    after_gap = False
    for row in rows:
        reason = _reason_to_drop(row.texts, max_words)
        if reason:
            dropped[reason] += 1
        else:
            yield row._replace(opens_document=True) if after_gap else row
        after_gap = reason is not None


def count_words(normalized_text: str) -> int:
    return normalized_text.count(" ") + 1 if normalized_text else 0


def _reason_to_drop(texts: tuple[str, ...], max_words: int) -> str | None:
    if not all(texts):
        return BLANK
    return TOO_LONG if max(map(count_words, texts)) > max_words else None
