"""The remedies. Each answers a finding with further attempts, and stands in one of the two tables at the end."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from fairseq_docnmt.data.examples import Limits, Tokens
from fairseq_docnmt.evaluation.numbers import numbers_missing
from fairseq_docnmt.findings import Severity
from fairseq_docnmt.markup.stand_ins import FAMILIES
from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.text.copied_words import Kind, copied_words, words_of
from fairseq_docnmt.text.lexicon import lexicon_of
from fairseq_docnmt.text.passage import MARK
from fairseq_docnmt.text.words import word_spans
from fairseq_docnmt.translation.attempts import Attempt, Candidate
from fairseq_docnmt.translation.choice import ranked
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.term_attempts import with_terms

Remedy = Callable[[Candidate, str, Handling], Iterable[Attempt]]
"""A remedy takes the leading candidate and the code of its fault."""

_LONGEST_LABEL, _SHORTEST_TO_HALVE = 6, 8
"""In words."""
_LOOP_TOKENS, _OPENING_TOKENS, _OPENING_WORDS, _LONGEST_SMALL_WORD = 3, 9, 4, 4


def next_attempt(candidates: Sequence[Candidate], decoder: Decoder, handling: Handling | None) -> Attempt | None:
    """Return the first attempt that a remedy offers and that is new, given all of a sentence's candidates so far."""
    tried = {candidate.attempt for candidate in candidates}
    for attempt in _offers(candidates, handling):
        if attempt not in tried and len(attempt.wording.ids) <= decoder.max_source:
            return attempt
    return None


def _offers(candidates: Sequence[Candidate], handling: Handling | None) -> Iterator[Attempt]:
    standing = ranked(candidates)
    # Doubts come first, wherever they stand, since the candidate that leads is not known until they are settled.
    for code, settle in FOR_DOUBTS.items():
        for candidate in standing:
            if candidate.has(code):
                yield replace(settle(candidate.attempt), reason=code, replaces=candidate)
    if handling is None:
        return
    leader = standing[0]
    faults = {finding.code for finding in leader.findings if finding.severity is not Severity.NEUTRAL}
    for code in filter(faults.__contains__, FOR_FAULTS):
        if leader.attempt.is_pruned and code != "untranslated":  # A model that copies is sure of it.
            yield leader.retried(code)
        for remedy in FOR_FAULTS[code]:
            yield from remedy(leader, code, handling)
    # Terms come last, since any other retry could lose them again.
    if leader.sentence.terms and not leader.count(Severity.FATAL):
        yield from with_terms(leader, candidates, handling)


def without_context(attempt: Attempt) -> Attempt:
    return replace(attempt, uses_context=False)


def without_votes(attempt: Attempt) -> Attempt:
    return replace(attempt, uses_memory=False)


def in_halves(attempt: Attempt) -> Attempt:
    return replace(attempt, uses_context=True, in_halves=True)


def without_memory(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    if leader.sentence.voters:
        yield without_votes(leader.retried(code))


def with_other_stand_ins(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    family = leader.attempt.wording.changes.family + 1
    if family < FAMILIES and MARK.search(leader.sentence.text):
        yield leader.retried(code, handling.reword(leader, family=family))


def without_copied_runs(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    """Forbid the source's common words and its pairs of words, ever more strictly. Names, code and quotations stay free."""
    source, runs = leader.sentence.text, set[Tokens]()
    words = words_of(source, handling.languages)
    kept = {word.text.casefold() for word in words if word.kind is Kind.KEPT}
    foreign = {word.text.casefold() for word in words if word.kind is Kind.FOREIGN}
    for first, second in pairwise(words):
        kinds, pair = (first.kind, second.kind), source[first.span[0] : second.span[1]]
        is_telling = Kind.FOREIGN in kinds or (Kind.KEPT not in kinds and pair in leader.text)
        if is_telling and source[first.span[1] : second.span[0]].strip() == "":
            runs.add(handling.tokens(first.text) + handling.tokens(second.text)[:1])
    whole = {handling.tokens(cased) for word in foreign - kept for cased in (word, word.capitalize())}
    single = {tokens for tokens in whole if len(tokens) == 1}
    small = single & {handling.tokens(word) for word in foreign if len(word) <= _LONGEST_SMALL_WORD}
    plain = tuple(word.span for word in words[1:] if word.kind is Kind.FOREIGN and word.text.istitle())
    wording = handling.reword(leader, lowered=() if lexicon_of(handling.source.language).capitalises_nouns else plain)
    # A ban also hits the target's words that start alike, and a model that has begun in its language stays in it.
    if any(word in words[:_OPENING_WORDS] for word in copied_words(source, leader.text, handling.languages)):
        yield leader.retried(code, wording, replace(_forbidding(leader, runs | small), lifted_after=_OPENING_TOKENS))
    yield leader.retried(code, wording, _forbidding(leader, runs | single))
    # To forbid the last token of a longer word is to invite a misspelling, so that comes last.
    yield leader.retried(code, wording, _forbidding(leader, runs | whole))


def as_a_sentence(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    """A model that has learnt from sentences may be lost with a label, or take its capital for a name's."""
    text = leader.sentence.text
    words = word_spans(text)
    if len(words) <= _LONGEST_LABEL:
        adds_stop, capitals = text[-1].isalnum(), tuple(span for span in words if text[slice(*span)].istitle())
        yield leader.retried(code, handling.reword(leader, adds_stop=adds_stop, lowered=capitals[1:]))
        yield leader.retried(code, handling.reword(leader, adds_stop=adds_stop, lowered=capitals))


def without_repeats(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    """Forbid each run of tokens that the loop goes through."""
    tokens = leader.tokens.tolist()
    runs = list(zip(*(tokens[start:] for start in range(_LOOP_TOKENS)), strict=False))
    most = max(map(runs.count, runs), default=0)
    if most > 1:
        yield leader.retried(code, limits=_forbidding(leader, {run for run in runs if runs.count(run) >= most - 1 > 0}))


def without_new_numbers(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    added = numbers_missing(leader.text, leader.sentence.text, handling.languages[0])
    yield leader.retried(code, limits=_forbidding(leader, set(map(handling.tokens, added))))


def with_simple_numbers(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    lost = numbers_missing(leader.sentence.text, leader.text, handling.languages[1])
    numbers = dict.fromkeys([*leader.attempt.wording.changes.numbers, *lost])
    yield leader.retried(code, handling.reword(leader, numbers=tuple(numbers)))


def halved(leader: Candidate, code: str, handling: Handling) -> Iterator[Attempt]:
    """What a model drops from a long sentence, it seldom drops from half of it."""
    has_parts = code == "lost-sentences" or len(word_spans(leader.sentence.text)) >= _SHORTEST_TO_HALVE
    if has_parts and not leader.halves:
        yield in_halves(leader.retried(code))


def _forbidding(leader: Candidate, runs: set[Tokens]) -> Limits:
    return Limits(tuple(sorted({*leader.attempt.limits.forbidden, *filter(None, runs)})))


FOR_DOUBTS = {"misled": without_context, "borrowed": without_votes, "unfinished": in_halves}
FOR_FAULTS: dict[str, tuple[Remedy, ...]] = {
    "invented-text": (without_memory, as_a_sentence, without_repeats, halved),
    "loop": (without_memory, as_a_sentence, without_repeats, halved),
    "untranslated": (without_copied_runs, without_memory),
    "too-short": (without_memory, halved),
    "lost-sentences": (without_memory, halved),
    "invented-number": (without_memory, without_new_numbers),
    "lost-number": (without_memory, with_simple_numbers, halved),
    "lost-span": (without_memory, with_other_stand_ins),
    "invented-span": (without_memory, with_other_stand_ins),
    "span-order": (without_memory, with_other_stand_ins),
}
