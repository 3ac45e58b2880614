"""What aligning gives: groups of sentences, by document, and what became of the other files."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

DOUBTFUL, UNTRANSLATED, NO_PARTNER = "doubtful", "untranslated", "no-partner"


@dataclass(frozen=True)
class Group:
    """Sentences that translate each other, or one sentence that the other text lacks."""

    source: str
    target: str
    score: float
    """The probability that just these sentences belong together; 0 for a sentence without a partner."""
    document: str
    left_out: str | None = None
    """Why it is not written: `doubtful`, `untranslated` or `no-partner`."""
    source_lines: tuple[int, ...] = ()
    target_lines: tuple[int, ...] = ()
    """From 1, where each line is one sentence."""


@dataclass(frozen=True)
class Alignment:
    """The result of `align`."""

    groups: list[Group]
    """Every sentence of the aligned files, in order."""
    refused: dict[Path, str]
    """In folders, the source of each pair of files that gave nothing, with the reason."""
    unpaired: list[Path]
    """In folders, the documents that have no partner."""
    files: list[str]
    """What was written."""

    @property
    def pairs(self) -> list[Group]:
        """The groups that are good to learn from, which are those written."""
        return [group for group in self.groups if group.left_out is None]

    def summary(self) -> str:
        """Return the counts, as a line for people."""
        pairs, reasons = self.pairs, Counter(group.left_out for group in self.groups)
        lone_sources = sum(not group.target for group in self.groups)
        documents = len({pair.document for pair in pairs})
        counts = [
            f"{reasons[DOUBTFUL]:,} doubtful and {reasons[UNTRANSLATED]:,} untranslated pairs",
            f"{lone_sources:,} source and {reasons[NO_PARTNER] - lone_sources:,} target sentences without a partner",
        ]
        if self.refused or self.unpaired:
            counts += [
                f"{_count(len(self.refused), 'pair')} of files",
                f"{_count(len(self.unpaired), 'file')} without a partner",
            ]
        written = f": {' '.join(self.files)}" if self.files else ""
        return f"{_count(documents, 'document')}, {_count(len(pairs), 'pair')}{written}\nLeft out: {'; '.join(counts)}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
