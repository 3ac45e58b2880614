"""What a caller gets for each line or passage, and the warnings that go with it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.text.passage import Expand, Markup, Passage
from fairseq_docnmt.translation.checks import CUT_SHORT

logger = logging.getLogger(__name__)

Origin = Literal["model", "memory", "copied"]
_LINES_NAMED = 10


@dataclass(frozen=True)
class Alternative:
    translation: str
    score: float


@dataclass(frozen=True)
class MemoryMatch:
    """A memory's entry for a segment or, for one of several sentences, their entries joined."""

    source: str
    translation: str
    similarity: float
    """One minus the edit distance over words. Only an exact match has 1."""


@dataclass(frozen=True)
class Translation:
    """One line's or passage's result. The fields are the keys of `docnmt translate --json`."""

    line: int
    source: str
    translation: str
    score: float
    """The mean log-probability of its tokens; 0 for a line that is blank, copied or from a memory."""
    warnings: list[str]
    """The messages of `findings`."""
    alternatives: list[Alternative]
    """With `nbest`, at most that many, led by the translation itself."""
    findings: list[Finding]
    origin: Origin = "model"
    match: MemoryMatch | None = None


def _as_typed(markup: Markup) -> str:
    return "".join(map(str, markup))


class TranslatedPassage(NamedTuple):
    """A passage with its translation and findings. Its alternatives still hold marks."""

    passage: Passage
    alternatives: list[Alternative]
    sentences: int
    origin: Origin
    match: MemoryMatch | None

    def result(self, nbest: int | None, expand: Expand = _as_typed) -> Translation:
        def plain(text: str) -> str:
            return self.passage.write(text, str, expand).strip()

        best, *others = (Alternative(plain(each.translation), each.score) for each in self.alternatives)
        findings = list(dict.fromkeys(self.passage.findings))
        warnings, alternatives = [finding.message for finding in findings], [best, *others] if nbest else []
        line, source = self.passage.line, plain(self.passage.text)
        return Translation(
            line, source, best.translation, best.score, warnings, alternatives, findings, self.origin, self.match
        )


def log_findings(passages: Iterable[Passage], file: Path | None = None) -> None:
    """Warn of each finding, with its line, and with its file among many. The lines that were cut short share one."""
    cut, where = [], f"{file}, " if file else ""
    for passage in passages:
        for finding in dict.fromkeys(passage.findings):
            if finding == CUT_SHORT:
                cut.append(str(passage.line))
            else:
                colon = "" if finding.code in ("long-source", "long-output") else ":"  # The line is their subject.
                logger.warning(f"{where}line {passage.line}{colon} {finding.message}")
    if cut:
        more = f" and {len(cut) - _LINES_NAMED} more" if cut[_LINES_NAMED:] else ""
        logger.warning(f"{CUT_SHORT.message}, in {where}line {', '.join(cut[:_LINES_NAMED])}{more}; see --max-len")
