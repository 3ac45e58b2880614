"""A passage as the sentences that a model is given."""

import re
from collections.abc import Iterator
from functools import partial

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.messages import rewritten
from fairseq_docnmt.markup.protection import protect, protect_characters, settle_marks
from fairseq_docnmt.markup.segmentation import segment, with_few_tags
from fairseq_docnmt.markup.tag_tree import TagTree
from fairseq_docnmt.markup.tooltips import with_tooltips_reported
from fairseq_docnmt.text.halving import halve_to_fit
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.passage import MARK, Passage
from fairseq_docnmt.text.words import Span, has_words, legible, sentence_spans, trimmed
from fairseq_docnmt.translation.alphabet import unreadable
from fairseq_docnmt.translation.attempts import Sentence
from fairseq_docnmt.translation.handling import Handling

_MANY_TAGS = Finding("in-pieces", "a sentence has too many tags to place at once, so it is translated in pieces")
_PIECE_TOKENS = 100
"""Models have seen few sentences that are longer, whatever their positions allow."""
_SENTENCE_START = re.compile(r"(?:^|[.!?…]\s)\W*\w|\bi\b(?!\.)")
_SHORTEST_IN_CAPITALS = 4
"""A single word with fewer letters is taken for an acronym."""


def for_the_model(passage: Passage, handling: Handling) -> Passage:
    """Protect a passage's spans and, if it is a message with plurals or an access key, rewrite it."""
    if handling.bare:
        return protected(passage, handling)
    return rewritten(passage, handling.languages, partial(protected, handling=handling))


def protected(passage: Passage, handling: Handling) -> Passage:
    """Make marks of all that the model must not touch, or cannot read."""
    if not handling.bare:
        passage = with_tooltips_reported(protect(passage), passage)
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
    """Number the sentences from `position`. One with too many tags or tokens is cut, which is a finding."""

    def numbered(spans: list[Span]) -> list[Sentence]:
        return [_sentence(passage, span, handling, document, number) for number, span in enumerate(spans, position)]

    def cut(limit: int | None) -> tuple[list[Span], bool]:
        spans = list(segment(passage, partial(_spans_to_translate, handling, splits, limit)))
        pieces = _with_few_tags(passage, spans) if passage.marks else spans
        return pieces, pieces != spans

    spans, has_many_tags = cut(None)
    passage = passage.with_findings(_MANY_TAGS) if has_many_tags else passage
    sentences = numbered(spans)
    longest = max((len(sentence.wording.ids) for sentence in sentences), default=0)
    if longest <= max_source:
        return passage, sentences
    sentences = numbered(cut(max_source)[0])
    reason = f"has {longest} tokens, more than the model's {max_source}"
    finding = Finding("long-source", f"{reason}, so it is translated in {len(sentences)} pieces")
    return passage.with_findings(finding), sentences


def _with_few_tags(passage: Passage, spans: list[Span]) -> list[Span]:
    shape, pieces = passage.shape(), list[Span]()
    for span in spans:
        own = with_few_tags(shape, *span)
        pieces += [piece for piece in own if len(own) == 1 or has_words(passage.text[slice(*piece)])]
    return pieces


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
