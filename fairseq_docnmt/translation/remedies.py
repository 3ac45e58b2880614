"""The remedies. Each answers a finding with a further attempt, and stands in one of the two tables at the end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairseq_docnmt.markup.stand_ins import FAMILIES
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.passage import MARK
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Sentence, Wording
from fairseq_docnmt.translation.choice import ranked
from fairseq_docnmt.translation.handling import Handling


def next_attempt(candidates: Sequence[Candidate], decoder: Decoder, handling: Handling | None) -> Attempt | None:
    """Return the first attempt that a remedy offers and that is new, given all of a sentence's candidates so far."""
    tried = {candidate.attempt for candidate in candidates}
    for attempt in _offers(ranked(candidates), handling):
        if attempt not in tried and len(attempt.wording.ids) <= decoder.max_source:
            return attempt
    return None


def _offers(candidates: Sequence[Candidate], handling: Handling | None) -> Iterator[Attempt]:
    # Doubts come first, wherever they stand, since the candidate that leads is not known until they are settled.
    for code, remedy in FOR_DOUBTS.items():
        for candidate in candidates:
            if candidate.has(code):
                yield replace(remedy(candidate.attempt), reason=code, replaces=candidate)
    if handling:
        leader = candidates[0]
        wording, reason = leader.attempt.wording, ""
        for reword, codes in REWORDINGS.items():  # All that apply go into one attempt.
            if code := next(filter(leader.has, codes), ""):
                wording, reason = reword(wording, leader.sentence, handling), code
        yield Attempt(leader.sentence, wording, leader.attempt.context, reason=reason)


def without_context(attempt: Attempt) -> Attempt:
    return replace(attempt, uses_context=False)


def in_halves(attempt: Attempt) -> Attempt:
    return replace(attempt, uses_context=True, in_halves=True)


def with_other_stand_ins(wording: Wording, sentence: Sentence, handling: Handling) -> Wording:
    if wording.family + 1 == FAMILIES or not MARK.search(sentence.text):
        return wording
    return handling.encode(sentence.text, sentence.tags.passage, wording.family + 1, wording.terms)


def with_terms_in_the_source(wording: Wording, sentence: Sentence, handling: Handling) -> Wording:
    """A model tends to copy words that are in the target language already, and to make them agree."""
    return handling.encode(sentence.text, sentence.tags.passage, wording.family, sentence.terms)


FOR_DOUBTS = {"misled": without_context, "unfinished": in_halves}
REWORDINGS = {
    with_other_stand_ins: ("lost-span", "invented-span", "span-order"),
    with_terms_in_the_source: ("missing-term",),
}
