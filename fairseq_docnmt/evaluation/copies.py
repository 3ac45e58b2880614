"""The check for a translation that is wholly or partly a copy of its source."""

from collections.abc import Iterator

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.text.copied_words import copied_words
from fairseq_docnmt.text.words import WORD


def untranslated(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if copied := copied_words(source, translation, languages):
        shown = source[copied[0].span[0] : copied[-1].span[1]]
        shown = shown if len(shown) <= 60 else f"{shown[:60]}…"
        # One word with a capital is as often a name as a label, and a translated name is the worse fault.
        severity = Severity.NEUTRAL if len(WORD.findall(source)) == 1 and source.istitle() else Severity.MAJOR
        yield Finding("untranslated", f"`{shown}` is left untranslated", severity)
