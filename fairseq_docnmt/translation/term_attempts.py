"""The ways to bring a glossary's term into a translation. In each, the model writes the sentence around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import islice
from os.path import commonprefix

from fairseq_docnmt.data.examples import Limits
from fairseq_docnmt.markup.alignment import best_run, evidence
from fairseq_docnmt.markup.glossary import Glossary, Occurrence
from fairseq_docnmt.markup.phrases import Phrase
from fairseq_docnmt.text.passage import MARK
from fairseq_docnmt.text.words import WORD, word_spans
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Wording
from fairseq_docnmt.translation.choice import faults, ranked
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.term_fit import BAD_JOINT
from fairseq_docnmt.translation.term_joints import better_joint

_MOST_TARGETS, _MOST_BASES = 3, 2
_SAME_START = _LONGEST_SMALL_WORD = 4
_REACH = 3
"""Changes within so many words of a term are taken to be for its sake."""


def with_terms(leader: Candidate, candidates: Sequence[Candidate], handling: Handling) -> Iterator[Attempt]:
    """Work in one term at a time, from the first on, so that each is judged alone."""
    glossary, attempt = handling.glossary, leader.attempt
    if glossary is None:
        return
    if attempt.mends and attempt.term:  # A term that passes may still fit better in another way.
        aim = _Aim(attempt.mends, *attempt.term, glossary, handling)
        yield from aim.first_ways()
        yield from aim.without_distant_changes(leader)
    # One term may come in at the cost of another, which a further attempt from there can bring back.
    bases: dict[tuple[Occurrence, ...], Candidate] = {}
    for candidate in ranked(candidates):
        if faults(candidate) == faults(leader):
            bases.setdefault(tuple(glossary.missing(leader.sentence.terms, candidate.text)), candidate)
    for missing, base in islice(bases.items(), _MOST_BASES):
        for term in missing:
            for target in term.term.targets[:_MOST_TARGETS]:
                aim = _Aim(base, term, target, glossary, handling)
                yield from aim.first_ways()
                yield from aim.further_ways(candidates)


@dataclass(frozen=True)
class _Aim:
    """One target of one term, and the translation that lacks it."""

    base: Candidate
    term: Occurrence
    target: Phrase
    glossary: Glossary
    handling: Handling

    def first_ways(self) -> Iterator[Attempt]:
        yield self._written_into_the_source()
        for start in self._starts_of_the_models_words()[:2]:
            yield self._going_on_from(self.base, start)

    def further_ways(self, candidates: Sequence[Candidate]) -> Iterator[Attempt]:
        for draft in candidates:
            is_ours = draft.attempt.mends is self.base and draft.attempt.term == (self.term, self.target)
            if is_ours and draft.has(BAD_JOINT.code) and not draft.halves:
                place = self.glossary.places(draft.sentence.terms, draft.text)[self.term]
                if joint := better_joint(draft, self.term, self.target, place, self.handling):
                    yield self._going_on_from(draft, *joint)
        # A draft that has copied the term without inflecting it still shows which article or particle goes before it.
        written, begins = self._written_into_the_source(), self.target.words[0].lower()[:_SAME_START]
        for draft in candidates:
            if draft.attempt == written and draft.rank == 0 and not self.base.halves + draft.halves:
                starts = [start for start, _ in word_spans(draft.text) if draft.text[start:].lower().startswith(begins)]
                yield from (self._going_on_from(draft, start) for start in starts[:1])
        for start in self._starts_of_the_models_words()[2:]:
            yield self._going_on_from(self.base, start)

    def without_distant_changes(self, draft: Candidate) -> Iterator[Attempt]:
        """A new search also rewords what has nothing to do with the term, and seldom for the better."""
        start, end = self.glossary.places(draft.sentence.terms, draft.text)[self.term]
        had, has = self.base.text.split(), draft.text.split()
        near = range(len(draft.text[:start].split()) - _REACH, len(draft.text[:end].split()) + _REACH)
        words = []
        for _, first, last, new_first, new_last in SequenceMatcher(None, had, has, autojunk=False).get_opcodes():
            old, new = had[first:last], has[new_first:new_last]
            is_near = new_first < near.stop and new_last > near.start
            words += new if is_near or self._stems(old) == self._stems(new) else old  # Agreement reaches further.
        if words != has and not draft.halves:
            yield self._attempt(limits=Limits(start=self.handling.tokens(self._with_stand_ins(" ".join(words)))))

    def _stems(self, words: Sequence[str]) -> list[str]:
        found = WORD.findall(" ".join(words))
        return [self.target.lexicon.stem(word) for word in found if len(word) > _LONGEST_SMALL_WORD]

    def _with_stand_ins(self, text: str) -> str:
        stand_ins = self.base.attempt.wording.stand_ins
        for name, run in stand_ins.runs.items() if stand_ins else ():
            text = text.replace(run, name)
        return text

    def _attempt(self, wording: Wording | None = None, limits: Limits | None = None) -> Attempt:
        return replace(self.base.retried("missing-term", wording, limits), term=(self.term, self.target))

    def _written_into_the_source(self) -> Attempt:
        """A model tends to copy words that are in the target language already, and to make the others agree."""
        base, written = self.base, {self.term.span: self.term.written(self.target)}
        places, earlier = self.glossary.places(base.sentence.terms, base.text), base.attempt
        while earlier.mends and earlier.term:  # The terms that were worked in before must not be lost again.
            if place := places.get(earlier.term[0]):
                written[earlier.term[0].span] = base.text[slice(*place)]
            earlier = earlier.mends.attempt
        return self._attempt(self.handling.reword(base, terms=tuple(sorted(written.items()))))

    def _starts_of_the_models_words(self) -> list[int]:
        """Return the places at which the model's own rendering of the term may start, the likeliest first."""
        base, free = self.base, []
        words, other_terms = word_spans(base.text), self.glossary.places(base.sentence.terms, base.text).values()
        for number, (start, _) in enumerate(words):
            if not MARK.match(base.text, start) and not any(first <= start < last for first, last in other_terms):
                free.append(number)
        if base.halves or not free:
            return []
        (weights,) = evidence(base.sentence.text, [self.term.span], base.text, self.handling.scores)
        _, (first, last) = best_run(weights, free, len(self.target.words) + 2)
        strongest = max(range(first, last), key=weights.__getitem__)
        return [words[number][0] for number in (strongest, first, last - 1, first - 1) if number in free]

    def _going_on_from(self, draft: Candidate, place: int, joint: str = "") -> Attempt:
        """Give the search a draft's start, and let it choose among the real forms of the term. The rest is its own."""
        before, spellings = self._with_stand_ins(draft.text[:place] + joint), list(self.target.spellings())
        if not word_spans(before) and self.base.text[:1].isupper():
            spellings = [spelling[0].upper() + spelling[1:] for spelling in spellings]
        choices = sorted({self.handling.tokens(before + spelling) for spelling in spellings})
        start = tuple(commonprefix([self.handling.tokens(before), *choices]))
        rests = tuple(choice[len(start) :] for choice in choices)
        return self._attempt(limits=replace(self.base.attempt.limits, start=start, then_one_of=rests))
