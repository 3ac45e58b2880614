"""A passage as the sentences that a model is given."""

import re
from collections.abc import Iterator
from functools import partial

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.protection import protect, protect_characters, settle_marks
from fairseq_docnmt.markup.segmentation import segment
from fairseq_docnmt.markup.tag_tree import TagTree
from fairseq_docnmt.text.halving import halve_to_fit
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.text.words import Span, has_words, legible, sentence_spans, trimmed
from fairseq_docnmt.translation.alphabet import unreadable
from fairseq_docnmt.translation.attempts import Sentence
from fairseq_docnmt.translation.handling import Handling

_PIECE_TOKENS = 100
"""Models have seen few sentences that are longer, whatever their positions allow."""
_SENTENCE_START = re.compile(r"(?:^|[.!?…]\s)\W*\w|\bi\b(?!\.)")
_SHORTEST_IN_CAPITALS = 4
"""A single word with fewer letters is taken for an acronym."""


def protected(passage: Passage, handling: Handling) -> Passage:
    """Make marks of all that the model must not touch, or cannot read."""
    if not handling.bare:
        passage = protect(passage)
    if has_words(passage.text) and (handling.guards or not handling.bare or handling.source.can_grow):
        text = passage.text if handling.bare else legible(passage.text)
        unknown, rare = handling.alphabet.unknown(text), handling.alphabet.spelled_in_bytes(text)
        if unknown:
            passage = passage.with_findings(unreadable(unknown))
        if (unknown or rare) and not handling.bare:
            passage = protect_characters(passage, {*unknown, *rare})
    return settle_marks(passage)


def sentences_of(
    passage: Passage, handling: Handling, splits: bool, max_source: int, document: int, position: int
) -> tuple[Passage, list[Sentence]]:
    """Number the sentences from `position`. One with more tokens than the model takes is cut, which is a finding."""

    def numbered(limit: int | None) -> list[Sentence]:
        spans = segment(passage, partial(_spans_to_translate, handling, splits, limit))
        return [_sentence(passage, span, handling, document, number) for number, span in enumerate(spans, position)]

    sentences = numbered(None)
    longest = max((len(sentence.wording.ids) for sentence in sentences), default=0)
    if longest <= max_source:
        return passage, sentences
    sentences = numbered(max_source)
    reason = f"has {longest} tokens, more than the model's {max_source}"
    finding = Finding("long-source", f"{reason}, so it is translated in {len(sentences)} pieces")
    return passage.with_findings(finding), sentences


def _spans_to_translate(handling: Handling, splits: bool, limit: int | None, text: str) -> Iterator[Span]:
    def size(piece: str) -> int:
        return len(handling.source.encode([MARK.sub(" X1234 ", piece)])[0])

    language = handling.source.language
    for start, end in sentence_spans(text, language) if splits else [trimmed(text, 0, len(text))]:
        if not (has_words(text[start:end]) or (handling.bare and not splits and start < end)):
            continue
        if limit is None or size(text[start:end]) <= limit:
            yield start, end
            continue
        most = min(limit, _PIECE_TOKENS)
        for first, last in sentence_spans(text[start:end], language):
            yield from halve_to_fit(text, start + first, start + last, lambda piece: size(piece) <= most)  # noqa: B023


def _sentence(passage: Passage, span: Span, handling: Handling, document: int, position: int) -> Sentence:
    marked = passage.text[slice(*span)]
    tags = TagTree(marked if handling.bare else legible(marked), passage)
    text = source = normalize(tags.text)
    is_in_capitals = not handling.bare and _is_in_capitals(source)
    if is_in_capitals:
        text = _SENTENCE_START.sub(lambda found: found[0].upper(), source.lower())
    terms = tuple(handling.glossary.find(text, is_in_capitals)) if handling.glossary else ()
    return Sentence(document, position, handling.encode(text, passage), tags, span, source, text, is_in_capitals, terms)


def _is_in_capitals(text: str) -> bool:
    if not text.isupper():
        return False
    words = re.findall(r"[^\W\d_]+", text)
    shortest = _SHORTEST_IN_CAPITALS if len(words) == 1 else 2
    return all(map(str.isupper, "".join(words))) and max(map(len, words), default=0) >= shortest
