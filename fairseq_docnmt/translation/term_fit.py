"""Whether a term that was worked into a translation fits it, by the model's own scores. All costs are in nats.

A glossary's term is often one that the model would never choose, so its own probability says little. Two comparisons
take that out: with the term written into the source, where only grammar can still make it costly, and with the term
translated alone, where no sentence is in its way.
"""

from dataclasses import replace
from typing import NamedTuple

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.alignment import evidence
from fairseq_docnmt.markup.glossary import Occurrence
from fairseq_docnmt.markup.phrases import Phrase
from fairseq_docnmt.text.passage import MARK
from fairseq_docnmt.text.words import WORD, Span, word_spans
from fairseq_docnmt.translation.attempts import Candidate, Changes
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.rewording import reworded

_MOST_FOR_THE_COPY, _MOST_FOR_THE_SENTENCE = 4.0, 4.5
"""With the term in the source: the cost of its words, and what the whole costs beyond the model's own translation."""
_USUAL_COPY = 4.0
"""What a model that copies well may pay for a term that is its whole source."""
_TIMES_ALONE, _BEYOND_ALONE = 1.4, 5.0
"""In its sentence, a term may cost so many times what it costs alone, and so much more."""
_UNRELATED = -2.0
"""The evidence of alignment below which a word has nothing to do with a term."""
_ABSENT = Finding("absent-term", "the attempt has not brought its term in", Severity.UNFIT)
_UNFIT = Finding("forced-term", "the term does not fit", Severity.UNFIT)


class _Costs(NamedTuple):
    term: float
    sentence: float
    """What the whole translation costs beyond the model's own."""


def judged(candidate: Candidate, handling: Handling) -> Candidate:
    """Return a candidate of a term's attempt as unfit, or with the strain that the term puts on its sentence."""
    base, aim = candidate.attempt.mends, candidate.attempt.term
    if not (base and aim and handling.glossary):
        return candidate
    term, target = aim
    place = handling.glossary.places(candidate.sentence.terms, candidate.text).get(term)
    if place is None:
        return replace(candidate, findings=(*candidate.findings, _ABSENT))
    strain = _strain(candidate, base, term, target, place, handling)
    if strain is None:
        return replace(candidate, findings=(*candidate.findings, _UNFIT))
    return replace(candidate, strain=base.strain + strain)


def has_its_term(candidate: Candidate) -> bool:
    """Whether it is from a term's attempt and holds that term, fitting or not."""
    return candidate.attempt.term is not None and not candidate.has(_ABSENT.code)


def _strain(
    candidate: Candidate, base: Candidate, term: Occurrence, target: Phrase, place: Span, handling: Handling
) -> float | None:
    source, words = candidate.sentence.text, candidate.text[slice(*place)]
    given_the_term = reworded(source, Changes(terms=((term.span, words),)))
    own = _word_costs([source], base.text, source, handling)
    found = _word_costs([source, given_the_term], candidate.text, source, handling)
    if own is None or found is None:
        return None if handling.word_scorer else 0.0
    inside = [number for number, (start, _) in enumerate(word_spans(candidate.text)) if place[0] <= start < place[1]]
    plain, given = (_Costs(sum(costs[number] for number in inside), sum(costs) - sum(own[0])) for costs in found)
    # Some models cannot copy at all, and a sentence in pieces is too long to be judged whole.
    handicap = _TIMES_ALONE * max(0.0, _cost_alone(target.text, target.text, False, handling) - _USUAL_COPY)
    is_awkward = given.sentence - handicap > _MOST_FOR_THE_SENTENCE and not candidate.halves
    if is_awkward or given.term - handicap > _MOST_FOR_THE_COPY:
        return None
    alone = _cost_alone(term.term.source.text, target.text, words[0].isupper(), handling)
    if plain.term > _TIMES_ALONE * alone + _BEYOND_ALONE:
        return None
    if _is_another_kind(target, _replaced_word(candidate, base, term, handling), plain.term > alone):
        return None
    return max(0.0, plain.sentence + given.sentence)


def _is_another_kind(target: Phrase, replaced: str, is_costly: bool) -> bool:
    """Whether a verb has taken the place of a noun, or a word that cannot be conjugated that of a verb."""
    lexicon = target.lexicon
    if not replaced:
        return False
    if target.verb is not None:
        return target.is_only_verb and not lexicon.may_be_a_verb(replaced)
    if target.is_no_verb:
        return is_costly and lexicon.is_only_a_verb(replaced)  # A participle may well stand for an adjective.
    is_new_verb = not lexicon.knows(target.words[0])  # It has no form but its infinitive.
    return is_new_verb and lexicon.is_only_a_verb(replaced) and not lexicon.conjugates(replaced)


def _word_costs(sources: list[str], translation: str, source: str, handling: Handling) -> list[list[float]] | None:
    """Return the cost of each word of a translation, under each source. The last word has the closing signs."""
    names = {ord(mark): f"X{number}" for number, mark in enumerate(MARK.findall(source), 1)}
    prefixes = [*(translation[:end] for _, end in word_spans(translation)[:-1]), translation]
    found = handling.scores([text.translate(names) for text in sources], [text.translate(names) for text in prefixes])
    return found and [[-log_prob for log_prob in row] for row in found]


def _cost_alone(source: str, text: str, has_capital: bool, handling: Handling) -> float:
    if has_capital:
        source, text = source[0].upper() + source[1:], text[0].upper() + text[1:]
    found = handling.scores([source, f"{source}."], [text])
    return min(-row[0] for row in found) if found else 0.0


def _replaced_word(candidate: Candidate, base: Candidate, term: Occurrence, handling: Handling) -> str:
    """Return the word of the model's own translation that stood for the term, if one is gone."""
    (weights,) = evidence(base.sentence.text, [term.span], base.text, handling.scores)
    left = set(WORD.findall(candidate.text.casefold()))
    gone = [
        (weight, word) for weight, word in zip(weights, WORD.findall(base.text), strict=True) if weight > _UNRELATED
    ]
    gone = [(weight, word) for weight, word in gone if word.casefold() not in left and len(word) > 3]
    return max(gone)[1] if gone else ""
