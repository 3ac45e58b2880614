"""Mending by rule what no attempt got right. A lost span or term goes where the model's alignment puts it."""

from dataclasses import replace

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.alignment import best_cut, best_run, evidence
from fairseq_docnmt.markup.glossary import Occurrence
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.passage import MARK
from fairseq_docnmt.text.words import Span, word_spans
from fairseq_docnmt.translation.attempts import Candidate
from fairseq_docnmt.translation.checks import text_findings
from fairseq_docnmt.translation.handling import Handling

_BROKEN = "\ufffd"


def repaired(candidate: Candidate, handling: Handling) -> Candidate:
    """Apply each repair. If the text changes, it is checked again, so that the findings are those of the result."""
    mended = replace(candidate, findings=())
    for repair in (_remove_broken_characters, _put_spans_back, _put_terms_in):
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


def _put_terms_in(candidate: Candidate, handling: Handling) -> Candidate:
    terms = candidate.sentence.terms
    for _ in terms:
        assert handling.glossary, "the terms come from it"
        missing, found = handling.glossary.check(terms, candidate.text)
        if not missing:
            break
        term = missing[0]
        start, end = _place_of(term, candidate, found, handling)
        space = " " if 0 < start == end else ""
        text = candidate.text[:start] + space + term.wanted + candidate.text[end:]
        message = f"the term `{term.wanted}` was put in by alignment; check the words around it"
        candidate = _changed(candidate, text, "missing-term", message)
    return candidate


def _place_of(term: Occurrence, candidate: Candidate, other_terms: list[Span], handling: Handling) -> Span:
    """Return the range of the model's own rendering of a term, or the end of the sentence if no word is free."""
    text, words, free = candidate.text, word_spans(candidate.text), []
    for place, (start, _) in enumerate(words):
        if not MARK.match(text, start) and not any(first <= start < last for first, last in other_terms):
            free.append(place)
    if not free:
        end = words[-1][1] if words else len(text)
        return end, end
    (weights,) = evidence(candidate.sentence.text, [term.span], text, handling.word_scorer)
    _, (first, last) = best_run(weights, free, len(word_spans(term.wanted)) + 1)
    return words[first][0], words[last - 1][1]
