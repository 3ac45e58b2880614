"""The checks. Each maps a candidate to findings, and stands in one of the two lists at the end."""

from collections.abc import Iterator
from dataclasses import replace

from fairseq_docnmt.evaluation.guards import GUARDS
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.copied_words import may_be_a_name
from fairseq_docnmt.text.words import word_spans
from fairseq_docnmt.translation.attempts import Candidate, Sentence
from fairseq_docnmt.translation.borrowing import borrowed_meaning, no_truer_alone
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.term_fit import judged
from fairseq_docnmt.translation.window_guard import is_doubtful, is_worse

CUT_SHORT = Finding("cut-short", "the output reached the length limit, and may be cut short")
_SURE_COPY = -1.25
"""The log-probability of a whole copy. On dev lines, nearly all names lie above it, and labels below."""
_DRIVEN_OFF, _MOST_NATS_A_WORD = ("untranslated", "invented-text", "loop"), 4.0


def checked(candidate: Candidate, decoder: Decoder, handling: Handling | None) -> Candidate:
    """Return the candidate with its findings and, given `handling`, its text."""
    findings = [finding for check in TOKEN_CHECKS for finding in check(candidate, decoder)]
    if handling:
        candidate = handling.with_text(candidate)
        findings += [*candidate.findings, *text_findings(candidate, handling)]
    candidate = replace(candidate, findings=tuple(findings))
    return judged(candidate, handling) if handling else candidate


def text_findings(candidate: Candidate, handling: Handling) -> list[Finding]:
    return [finding for check in TEXT_CHECKS for finding in check(candidate, handling)]


def shared_by_the_beam(best: Candidate) -> list[Finding]:
    """Return the faults of a whole search. Its other hypotheses, where they pass, have only slipped past the check."""
    faults = (finding for finding in best.findings if finding.severity is not Severity.NEUTRAL)
    return [finding for finding in faults if finding.code in ("untranslated", "invented-text")]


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
    if candidate.halves and candidate.attempt.reason in ("lost-number", "lost-sentences", "too-short", *_DRIVEN_OFF):
        yield Finding("in-pieces", "the model failed on the whole sentence, so it is translated in pieces")
    elif candidate.halves:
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
        for term in handling.glossary.missing(candidate.sentence.terms, candidate.text):
            words = candidate.sentence.text[slice(*term.span)]
            message = f"the term `{term.name}` is not used for `{words}`, since the model finds no way to fit it in"
            yield Finding("missing-term", message, Severity.MINOR)


def guards(candidate: Candidate, handling: Handling) -> Iterator[Finding]:
    for guard in GUARDS if handling.guards else ():
        for finding in guard(candidate.sentence.source, candidate.cased_text, handling.languages):
            if not (finding.code == "untranslated" and _is_a_name(candidate.sentence, handling)):
                yield finding if handling.mends else replace(finding, severity=Severity.NEUTRAL)


def _is_a_name(sentence: Sentence, handling: Handling) -> bool:
    """A model copies a name with assurance, even as a whole sentence, and a label only for want of better."""
    if not may_be_a_name(sentence.source):
        return False
    text = f"{sentence.wording.text.rstrip('.')}."
    log_probs = handling.scores([text], [text])
    return log_probs is not None and log_probs[0][0] > _SURE_COPY


def improbable(candidate: Candidate, handling: Handling) -> Iterator[Finding]:
    """A model that is kept from what it wanted to write may write anything, but its scores then show it."""
    is_driven = candidate.attempt.reason in _DRIVEN_OFF
    if is_driven and -candidate.log_probs.sum() > _MOST_NATS_A_WORD * len(word_spans(candidate.sentence.text)):
        yield Finding("improbable", "the model does not believe its own retry", Severity.UNFIT)


TOKEN_CHECKS = (misled_by_window, no_better_alone, borrowed_meaning, no_truer_alone, unfinished, in_pieces, cut_short)
TEXT_CHECKS = (lost_spans, missing_terms, guards, improbable)
