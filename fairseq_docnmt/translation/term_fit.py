"""Whether a term that was worked into a translation fits it, by the model's own scores. All costs are in nats.

A glossary's term is often one that the model would never choose, so its own probability says little. Two comparisons
take that out: with the term written into the source, where only grammar can still make it costly, and with the term
translated alone, where no sentence is in its way.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.markup.alignment import evidence, mark_names
from fairseq_docnmt.markup.glossary import Occurrence
from fairseq_docnmt.markup.phrases import Phrase
from fairseq_docnmt.text.lexicon import Lexicon
from fairseq_docnmt.text.words import WORD, Span, word_spans
from fairseq_docnmt.translation.attempts import Candidate, Changes
from fairseq_docnmt.translation.handling import Handling
from fairseq_docnmt.translation.rewording import reworded
from fairseq_docnmt.translation.term_joints import better_joint

_NATURAL_TERM, _NATURAL_SENTENCE = 4.0, 2.0
"""At such costs, the model might have written the candidate unasked."""
_MOST_FOR_THE_SENTENCE = 4.5
"""With the term in the source, what the whole may cost beyond the model's own translation."""
_MOST_FOR_THE_TERM, _TIMES_ALONE = 5.0, 1.3
"""The limit on its cost when it is in the source, plus its cost beyond so many times that of the term alone."""
_USUAL_COPY = 4.0
"""What a model that copies well may pay for a term that is its whole source."""
_A_CHANGED_WORD = 0.7
_MOST_WORDS_LOST, _MOST_SHARE_LOST = 2, 0.2
_UNRELATED = -2.0
"""The evidence of alignment below which a word has nothing to do with a term."""
_SPOILED = Finding("spoiled", "the attempt lacks its term, or has harmed the other words", Severity.UNFIT)
_UNFIT = Finding("forced-term", "the term does not fit", Severity.UNFIT)
BAD_JOINT = Finding("bad-joint", "the word before the term is wrong or missing", Severity.UNFIT)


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
    places = handling.glossary.places(candidate.sentence.terms, candidate.text)
    place = places.get(term)
    if place is None or _harms_the_rest(candidate, base, term, place, target.lexicon):
        fault = _SPOILED
    elif _harms_an_earlier_term(candidate, places, handling):
        fault = _UNFIT
    elif better_joint(candidate, term, target, place, handling):
        fault = BAD_JOINT
    elif (strain := _strain(candidate, base, term, target, place, handling)) is None:
        fault = _UNFIT
    else:
        had, has = Counter(_words(base.text)), Counter(_words(candidate.text))
        changes = (had - has).total() + (has - had).total()
        return replace(candidate, strain=base.strain + strain + _A_CHANGED_WORD * changes)
    return replace(candidate, findings=(*candidate.findings, fault))


def has_its_term(candidate: Candidate) -> bool:
    """Whether it is from a term's attempt and holds that term among sound words, fitting or not."""
    return candidate.attempt.term is not None and not candidate.has(_SPOILED.code)


def _harms_the_rest(candidate: Candidate, base: Candidate, term: Occurrence, place: Span, lexicon: Lexicon) -> bool:
    """Whether it drops a part of the sentence, or has new words that are made up or copied from the source."""
    had, has, text = _words(base.text), _words(candidate.text), candidate.text
    if len(had) - len(has) > max(_MOST_WORDS_LOST, _MOST_SHARE_LOST * len(had)):
        return True
    new = set(_words(f"{text[: place[0]]} {text[place[1] :]}")) - set(had)
    new -= {word.casefold() for word in WORD.findall(candidate.sentence.text) if not (word.islower() or word.istitle())}
    stems = set(map(lexicon.stem, had))
    unknown = [word for word in new if len(word) > 2 and word.isalpha() and not lexicon.knows(word)]
    if not lexicon.is_empty and not stems.issuperset(map(lexicon.stem, unknown)):
        return True
    copied = set(pairwise(_words(_source_with_the_term(candidate, term, place)))) & set(pairwise(has))
    return any(word in new and word.isalpha() for pair in copied for word in pair)


def _harms_an_earlier_term(candidate: Candidate, places: dict[Occurrence, Span], handling: Handling) -> bool:
    """A new search writes the word before each term anew."""
    earlier = candidate.attempt.mends
    while earlier and (aim := earlier.attempt.term):
        if aim[0] in places and better_joint(candidate, *aim, places[aim[0]], handling):
            return True
        earlier = earlier.attempt.mends
    return False


def _source_with_the_term(candidate: Candidate, term: Occurrence, place: Span) -> str:
    return reworded(candidate.sentence.text, Changes(terms=((term.span, candidate.text[slice(*place)]),)))


def _words(text: str) -> list[str]:
    return WORD.findall(text.casefold())


def _strain(
    candidate: Candidate, base: Candidate, term: Occurrence, target: Phrase, place: Span, handling: Handling
) -> float | None:
    source, words = candidate.sentence.text, candidate.text[slice(*place)]
    given_the_term = _source_with_the_term(candidate, term, place)
    own = _word_costs([source], base.text, source, handling)
    found = _word_costs([source, given_the_term], candidate.text, source, handling)
    if own is None or found is None:
        return None if handling.word_scorer else 0.0
    spans = word_spans(candidate.text)
    inside = [number for number, (start, end) in enumerate(spans) if place[0] < end and start < place[1]]
    plain, given = (_Costs(sum(costs[number] for number in inside), sum(costs) - sum(own[0])) for costs in found)
    strain = max(0.0, plain.sentence + given.sentence)
    if plain.term <= _NATURAL_TERM and plain.sentence <= _NATURAL_SENTENCE:
        return strain
    # Some models cannot copy at all. They get an allowance, but the words beside the term and its article get none.
    handicap = _TIMES_ALONE * max(0.0, _cost_alone(target.text, target.text, False, handling) - _USUAL_COPY)
    article = found[0][inside[0] - 1] if inside and inside[0] else 0.0
    awkwardness = max(given.sentence - handicap, plain.sentence - plain.term - article) if handicap else given.sentence
    if awkwardness > _MOST_FOR_THE_SENTENCE and not candidate.halves:  # One in pieces is too long to be judged whole.
        return None
    alone = _cost_alone(term.term.source.text, target.text, words[0].isupper(), handling)
    if max(0.0, given.term - handicap) + max(0.0, plain.term - _TIMES_ALONE * alone) > _MOST_FOR_THE_TERM:
        return None
    if _is_another_kind(target, _replaced_word(candidate, base, term, handling), plain.term > alone):
        return None
    return strain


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
    names = mark_names(source)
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
    left = set(_words(candidate.text))
    gone = [
        (weight, word) for weight, word in zip(weights, WORD.findall(base.text), strict=True) if weight > _UNRELATED
    ]
    gone = [(weight, word) for weight, word in gone if word.casefold() not in left and len(word) > 3]
    return max(gone)[1] if gone else ""
