"""The record of the pairs that cleaning leaves out."""

import csv
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any

from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.text.lines import normalize, printable

BLANK, TOO_LONG, HELD_OUT = "blank", "too_long", "held_out"
DUPLICATE, UNTRANSLATED, WRONG_LANGUAGE, IMPOSSIBLE = "duplicate", "untranslated", "wrong_language", "impossible"
DROPPED_FILE = "dropped.tsv"

_PHRASES = {
    BLANK: "blank",
    TOO_LONG: "too long",
    HELD_OUT: "in a dev or test set",
    DUPLICATE: "duplicates",
    UNTRANSLATED: "untranslated",
    WRONG_LANGUAGE: "in the wrong language",
    IMPOSSIBLE: "that the parent finds impossible",
}
_FORMULA_STARTS = ("=", "+", "-", "@")


class Dropped:
    """Counts dropped pairs by reason. With a path, and inside `with`, it also lists them there as a table."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = path
        self.counts: Counter[str] = Counter()
        self._writer: Any = None
        self._stack = ExitStack()

    def __enter__(self) -> "Dropped":
        if self.path is not None:
            unfinished = self._stack.enter_context(atomic_file(self.path))
            # Without a byte-order mark, Excel does not take the file for UTF-8.
            file = self._stack.enter_context(open(unfinished, "w", encoding="utf-8-sig", newline=""))
            self._writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            self._writer.writerow(["reason", "file", "line", "source", "target"])
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._writer = None
        self._stack.__exit__(kind, error, traceback)

    def add(self, reason: str, row: Row) -> None:
        self.counts[reason] += 1
        if self._writer:
            source, target, *_ = *row.texts, ""
            cells = [reason, printable(row.file), str(row.line or ""), source, target]
            self._writer.writerow(map(_as_text, cells))

    def describe(self) -> str:
        """Return one line, such as `dropped 12 duplicates, 3 untranslated`."""
        return f"dropped {describe_counts(self.counts) or 'nothing'}"


def describe_counts(counts: dict[str, int]) -> str:
    """Return the counts by reason in words, the largest first, or nothing if all are zero."""
    parts = []
    for reason, count in Counter(counts).most_common():
        phrase = _PHRASES.get(reason, reason.replace("_", " "))
        if count:
            parts.append("1 duplicate" if (reason, count) == (DUPLICATE, 1) else f"{count:,} {phrase}")
    return ", ".join(parts)


def _as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    cell = normalize(cell)
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
