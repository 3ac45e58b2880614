"""What a memory has for each passage: a translation that needs no decoding, or matches that vote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.placement import TagsDoNotFit, place_tags
from fairseq_docnmt.markup.tag_tree import TagTree
from fairseq_docnmt.memory.exact import Fitted, Query, inner_span
from fairseq_docnmt.memory.index import Neighbours
from fairseq_docnmt.memory.keys import digest, without_tags
from fairseq_docnmt.memory.memory import Memory
from fairseq_docnmt.text.passage import Passage, Role
from fairseq_docnmt.text.words import Span
from fairseq_docnmt.translation.attempts import Attempt, Candidate, Context, Recalled, Sentence
from fairseq_docnmt.translation.handling import Handling

Segmented = tuple[Passage, list[Sentence]]
_ABOUT_THE_MODEL = ("unreadable-character", "long-source")


class Recall:
    """Consults a memory for one run of input, whose last passage it keeps as the next one's neighbour."""

    def __init__(self, memory: Memory, handling: Handling) -> None:
        self.memory, self._handling = memory, handling
        self._last: Segmented | None = None

    def consulted(self, segmented: Sequence[Segmented]) -> list[Segmented]:
        """Give each sentence its match. A passage that the memory has whole becomes one sentence."""
        worded = [each for each in (self._last, *segmented) if each and each[1]]
        has_earlier, self._last = self._last is not None, worded[-1] if worded else None
        if not self.memory:
            return list(segmented)
        digests, found = list(map(_digests, worded)), {}
        for place in range(has_earlier, len(worded)):
            passage, sentences = worded[place]
            others = [other for other in (place - 1, place + 1) if 0 <= other < len(worded)]
            others = [other for other in others if worded[other][1][0].document == sentences[0].document]
            whole, own = digests[place]
            before = [digests[place - 1][0], digests[place - 1][1][-1]] if place - 1 in others else []
            after = [digests[place + 1][0], digests[place + 1][1][0]] if place + 1 in others else []
            found[passage] = self._with_matches(passage, sentences, [before, *([each] for each in own), after])
        return [found.get(passage, (passage, sentences)) for passage, sentences in segmented]

    def with_match(self, passage: Passage, sentence: Sentence, neighbours: Neighbours) -> tuple[Passage, Sentence]:
        """Return the sentence with its exact match, which may add marks to the passage, or else with its voters."""
        return self._exact(passage, sentence, neighbours) or (passage, self._with_voters(passage, sentence))

    def has_whole(self, passage: Passage) -> bool:
        """Whether an exact match is sure to serve for the whole passage."""
        span = inner_span(passage)
        query, shape = Query(passage, span), passage.shape()[slice(*span)]
        needs_tags = Role.OPEN.value in shape or Role.BREAK.value in shape
        entries = self.memory.exact(query, Neighbours())
        return any(fitted.has_tags or not needs_tags for entry in entries for fitted in query.fitted(entry))

    def _with_matches(self, passage: Passage, sentences: list[Sentence], around: list[list[int]]) -> Segmented:
        """`around` has the digests before the passage, those of each sentence, and those after it."""
        span = inner_span(passage)
        if [sentence.span for sentence in sentences] != [span]:
            whole = replace(sentences[-1], span=span, tags=TagTree(passage.text[slice(*span)], passage), terms=())
            if exact := self._exact(passage, whole, Neighbours(around[0], around[-1])):
                return _without_the_model(exact[0]), [replace(exact[1], stands_for=tuple(sentences))]
        matched = []
        for place, sentence in enumerate(sentences):
            passage, sentence = self.with_match(passage, sentence, Neighbours(around[place], around[place + 2]))
            matched.append(sentence)
        return _without_the_model(passage) if all(each.is_recalled for each in matched) else passage, matched

    def _exact(self, passage: Passage, sentence: Sentence, neighbours: Neighbours) -> tuple[Passage, Sentence] | None:
        for query in _queries(passage, sentence.span):
            for entry in self.memory.exact(query, neighbours):
                for fitted in query.fitted(entry):
                    if (text := self._with_tags(fitted, sentence)) is not None:
                        return fitted.passage, replace(sentence, recalled=Recalled(entry, text))
        return None

    def _with_tags(self, fitted: Fitted, sentence: Sentence) -> str | None:
        if fitted.has_tags:
            return fitted.text
        if Role.BREAK.value in fitted.passage.shape()[slice(*sentence.span)]:  # Such a mark never moves.
            return None
        try:
            return place_tags(sentence.tags, fitted.text, self._handling.word_scorer)
        except TagsDoNotFit:
            return None

    def _with_voters(self, passage: Passage, sentence: Sentence) -> Sentence:
        offer = self.memory.near(Query(passage, sentence.span).key)
        if offer is None:
            return sentence
        sentence = replace(sentence, recalled=Recalled(offer.best.entry), voters=self.memory.voters(offer))
        if sentence.voters is None:
            return sentence
        return replace(sentence, look_alikes=self.memory.encoder.look_alikes(sentence.wording.ids, offer))


def as_candidate(sentence: Sentence, passage: Passage, handling: Handling) -> Candidate:
    """Return an exact match in the form of the loop's result. It is reported, but not changed, if it lacks a term."""
    assert sentence.recalled and sentence.recalled.text is not None
    text, findings = sentence.recalled.text, []
    for own in sentence.stands_for or (sentence,) if handling.glossary else ():
        for term in handling.glossary.missing(own.terms, without_tags(text, passage)):  # type: ignore[union-attr]
            findings.append(Finding("missing-term", f"the memory's translation lacks the term `{term.name}`"))
    attempt, certain = Attempt(sentence, sentence.wording, Context()), torch.zeros(0)
    return Candidate(attempt, 0, certain.long(), certain, certain.sum(), text=text, findings=tuple(findings))


def _digests(segmented: Segmented) -> tuple[int, list[int]]:
    passage, sentences = segmented
    whole, *own = (digest(Query(passage, span).key) for span in (inner_span(passage), *(s.span for s in sentences)))
    return whole, own


def _queries(passage: Passage, span: Span) -> Iterator[Query]:
    yield (query := Query(passage, span))
    if passage.marks and (spelled := Query(passage, span, spells_code=True)).key != query.key:
        yield spelled


def _without_the_model(passage: Passage) -> Passage:
    return replace(passage, findings=tuple(each for each in passage.findings if each.code not in _ABOUT_THE_MODEL))
