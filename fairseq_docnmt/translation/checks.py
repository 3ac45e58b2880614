"""The checks. Each maps a candidate to findings, and stands in one of the two lists at the end."""

from collections.abc import Iterator
from dataclasses import replace

from fairseq_docnmt.evaluation.guards import GUARDS
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.translation.attempts import Candidate
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.window_guard import is_doubtful, is_worse

CUT_SHORT = Finding("cut-short", "the output reached the length limit, and may be cut short")


def checked(candidate: Candidate, decoder: Decoder, handling: Handling | None) -> Candidate:
    """Return the candidate with its findings and, given `handling`, its text."""
    findings = [finding for check in TOKEN_CHECKS for finding in check(candidate, decoder)]
    if handling:
        candidate = handling.with_text(candidate)
        findings += [*candidate.findings, *text_findings(candidate, handling)]
    return replace(candidate, findings=tuple(findings))


def text_findings(candidate: Candidate, handling: Handling) -> list[Finding]:
    return [finding for check in TEXT_CHECKS for finding in check(candidate, handling)]


def misled_by_window(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    if candidate.rank > 0 or candidate.halves:
        return
    example = candidate.attempt.example
    if decoder.has_window(example) and (_is_cut(candidate, decoder) or is_doubtful(example, candidate.tokens.tolist())):
        yield Finding("misled", "the window seems to have lost or repeated something", Severity.DOUBT)


def no_better_alone(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    windowed = candidate.attempt.replaces
    if candidate.rank == 0 and windowed and candidate.attempt.reason == "misled":
        ends_in_time = _is_cut(windowed, decoder) and not _is_cut(candidate, decoder)
        tokens = windowed.tokens.tolist(), candidate.tokens.tolist()
        if not (ends_in_time or is_worse(windowed.attempt.example, *tokens)):
            yield Finding("no-better", "the sentence alone agrees with the window", Severity.REJECTED)


def unfinished(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    if candidate.rank == 0 and not candidate.halves and decoder.longest_output:
        room = decoder.writable(candidate.attempt.example)
        # A short sentence that fills the room has gone into a loop, which halving would only multiply.
        if len(candidate.tokens) >= room and len(candidate.attempt.wording.ids) > max(2, room // 4):
            yield Finding("unfinished", "the model stopped writing before the end", Severity.DOUBT)


def in_pieces(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    if candidate.halves:
        reason = f"needs more than the {decoder.longest_output} tokens that the model writes"
        yield Finding("long-output", f"{reason}, so it is translated in {len(candidate.pieces)} pieces")


def cut_short(candidate: Candidate, decoder: Decoder) -> Iterator[Finding]:
    if _is_cut(candidate, decoder):
        yield CUT_SHORT


def _is_cut(candidate: Candidate, decoder: Decoder) -> bool:
    return any(len(piece.tokens) > decoder.limit(piece.attempt.example) for piece in candidate.pieces)


def lost_spans(candidate: Candidate, handling: Handling) -> Iterator[Finding]:
    if stand_ins := candidate.attempt.wording.stand_ins:
        for run in stand_ins.missing(candidate.text):
            yield Finding("lost-span", f"the model dropped {stand_ins.shown(run)}", Severity.MAJOR)
        if stand_ins.in_order(candidate.text) != candidate.text:
            yield Finding("span-order", "placeholders without numbers have changed places", Severity.MAJOR)


def missing_terms(candidate: Candidate, handling: Handling) -> Iterator[Finding]:
    if handling.glossary and candidate.sentence.terms:
        missing, _ = handling.glossary.check(candidate.sentence.terms, candidate.text)
        for term in missing:
            yield Finding("missing-term", f"the term `{term.wanted}` is missing", Severity.MINOR)


def guards(candidate: Candidate, handling: Handling) -> Iterator[Finding]:
    for guard in GUARDS if handling.guards else ():
        yield from guard(candidate.sentence.source, candidate.cased_text, handling.languages)


TOKEN_CHECKS = (misled_by_window, no_better_alone, unfinished, in_pieces, cut_short)
TEXT_CHECKS = (lost_spans, missing_terms, guards)
