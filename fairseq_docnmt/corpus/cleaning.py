"""Dropping training pairs without making neighbours of sentences that were apart."""

from collections.abc import Callable, Iterable, Iterator

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.dropped import (
    BLANK,
    DUPLICATE,
    HELD_OUT,
    TOO_LONG,
    UNTRANSLATED,
    WRONG_LANGUAGE,
    Dropped,
)
from fairseq_docnmt.corpus.held_out import HeldOut, letters_and_digits

_LEAST_FOLDED = 20
"""In a line of fewer letters, case and punctuation matter: `Yes?` does not repeat `yes`."""


def drop_rows(rows: Iterable[Row], reason_to_drop: Callable[[Row], str | None], dropped: Dropped) -> Iterator[Row]:
    """Leave out each row for which there is a reason, and record it in `dropped`. Each splits its document."""
    after_gap = False
    for row in rows:
        reason = reason_to_drop(row)
        if reason:
            dropped.add(reason, row)
        else:
            yield row._replace(opens_document=True) if after_gap else row
        after_gap = reason is not None


def drop_by_length(rows: Iterable[Row], max_words: int, dropped: Dropped) -> Iterator[Row]:
    """Leave out pairs with a blank or overlong side."""
    return drop_rows(rows, lambda row: _fault_of_length(row, max_words), dropped)


def drop_held_out(rows: Iterable[Row], held_out: HeldOut, dropped: Dropped) -> Iterator[Row]:
    """Leave out pairs that are in a dev or test set."""
    return drop_rows(rows, lambda row: HELD_OUT if row in held_out else None, dropped)


def clean_for_adapting(
    rows: Iterable[Row],
    languages: tuple[str, str],
    held_out: HeldOut,
    dropped: Dropped,
    max_words: int = 250,
    *,
    seen: set[int] | None = None,
) -> Iterator[Row]:
    """Leave out blank, overlong, held-out, repeated and untranslated pairs, and those in the wrong language.

    Calls that are given the same set as `seen` also drop each other's duplicates.
    """
    from fairseq_docnmt.corpus.pair_languages import PairLanguages  # `prepare` needs no dictionaries.

    checks = PairLanguages(languages)
    earlier = set() if seen is None else seen

    def reason_to_drop(row: Row) -> str | None:
        if fault := _fault_of_length(row, max_words):
            return fault
        if row in held_out:
            return HELD_OUT
        source, target = row.texts[:2]
        fingerprint = _fingerprint(source, target)
        if fingerprint in earlier:
            return DUPLICATE
        if checks.is_untranslated(source, target):
            return UNTRANSLATED
        if checks.is_in_wrong_language(source, target):
            return WRONG_LANGUAGE
        earlier.add(fingerprint)
        return None

    return drop_rows(rows, reason_to_drop, dropped)


def count_words(normalized_text: str) -> int:
    return normalized_text.count(" ") + 1 if normalized_text else 0


def _fault_of_length(row: Row, max_words: int) -> str | None:
    if not all(row.texts):
        return BLANK
    return TOO_LONG if max(map(count_words, row.texts)) > max_words else None


def _fingerprint(source: str, target: str) -> int:
    folded = letters_and_digits(source), letters_and_digits(target)
    return hash(folded if len(folded[0]) >= _LEAST_FOLDED else (source, target))
