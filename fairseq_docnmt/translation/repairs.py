"""Mending by rule what no attempt got right. A lost span goes where the model's alignment puts it."""

from dataclasses import replace

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.alignment import best_cut, evidence
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.words import word_spans
from fairseq_docnmt.translation.attempts import Candidate
from fairseq_docnmt.translation.checks import text_findings
from fairseq_docnmt.translation.handling import Handling

_BROKEN = "\ufffd"


def repaired(candidate: Candidate, handling: Handling) -> Candidate:
    """Apply each repair. If the text changes, it is checked again, so that the findings are those of the result."""
    mended = replace(candidate, findings=())
    for repair in (_remove_broken_characters, _put_spans_back):
        mended = repair(mended, handling)
    if not mended.findings:
        return candidate
    outdated = text_findings(candidate, handling)
    kept = [finding for finding in candidate.findings if finding not in outdated]
    return replace(mended, findings=(*kept, *mended.findings, *text_findings(mended, handling)))


def _changed(candidate: Candidate, text: str, code: str, message: str) -> Candidate:
    return replace(candidate, text=text, findings=(*candidate.findings, Finding(code, message)))


def _remove_broken_characters(candidate: Candidate, handling: Handling) -> Candidate:
    if _BROKEN not in candidate.text or _BROKEN in candidate.sentence.source or handling.bare:
        return candidate
    text = normalize(candidate.text.replace(_BROKEN, ""))
    return _changed(candidate, text, "broken-character", "the model wrote a broken character, which was removed")


def _put_spans_back(candidate: Candidate, handling: Handling) -> Candidate:
    stand_ins, source = candidate.attempt.wording.stand_ins, candidate.sentence.text
    if stand_ins is None:
        return candidate
    for run in stand_ins.missing(candidate.text):
        (weights,) = evidence(source, [(0, source.index(run))], candidate.text, handling.word_scorer)
        message = f"the model dropped {stand_ins.shown(run)}, which was put back; check its place"
        candidate = _changed(candidate, _inserted(run, candidate.text, weights), "lost-span", message)
    ordered = stand_ins.in_order(candidate.text)
    if ordered == candidate.text:
        return candidate
    message = "placeholders without numbers must keep their order, which may not suit the translation"
    return _changed(candidate, ordered, "span-order", message)


def _inserted(run: str, text: str, weights: list[float]) -> str:
    """Put a run of marks after the words that `weights` align with all that precedes it in the source."""
    words = word_spans(text)
    after_spaces = [place for place, (start, _) in enumerate(words) if start == 0 or text[start - 1] == " "]
    place = best_cut(weights, [*after_spaces, len(words)])
    if place < len(words):
        start = words[place][0]
        return f"{text[:start]}{run} {text[start:]}"
    end = words[-1][1] if words else len(text)
    return f"{text[:end]} {run}{text[end:]}".lstrip()
