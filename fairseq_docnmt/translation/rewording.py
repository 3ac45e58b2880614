"""Changing a sentence for the model's sake, and taking those changes out of its translation again."""

import re
from collections.abc import Sequence
from itertools import count

from fairseq_docnmt.evaluation.numbers import NUMBER
from fairseq_docnmt.markup.segmentation import gap_in
from fairseq_docnmt.text.lexicon import lexicon_of
from fairseq_docnmt.text.words import WORD
from fairseq_docnmt.translation.attempts import Changes

_STOPS = (".", "。")


def reworded(text: str, changes: Changes) -> str:
    names = _names_of_numbers(text, changes)
    edits = {(start, end): text[start:end].lower() for start, end in changes.lowered}
    edits |= {number.span(): names[number[0]] for number in NUMBER.finditer(text) if number[0] in names}
    for (start, end), term in changes.terms:
        edits = {span: new for span, new in edits.items() if span[1] <= start or span[0] >= end} | {(start, end): term}
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return text + "." * changes.adds_stop


def restored(translation: str, source: str, changes: Changes) -> str:
    numbers = {name: number for number, name in _names_of_numbers(source, changes).items()}
    translation = re.sub(r"\d+", lambda found: numbers.get(found[0], found[0]), translation)
    if changes.adds_stop and translation.endswith(_STOPS):
        translation = translation[:-1].rstrip()
    if changes.lowered and source[0].isupper():
        translation = translation[:1].upper() + translation[1:]
    return translation


def as_one_sentence(sources: Sequence[str], translations: Sequence[str], language: str) -> str:
    """Join the translations of a sentence's pieces, each of which the model has taken for a whole sentence."""
    joined = translations[0]
    for before, source, translation in zip(sources, sources[1:], translations[1:], strict=False):
        if not before.endswith((*_STOPS, "!", "?", "…")):
            if joined.endswith(_STOPS):
                joined = joined[:-1] + (before[-1] if before.endswith((",", ";", ":")) else "")
            if source[:1].islower() and _starts_with_a_common_word(translation, source, language):
                translation = translation[0].lower() + translation[1:]
        joined += gap_in(language, "") + translation
    return joined.strip()


def _starts_with_a_common_word(translation: str, source: str, language: str) -> bool:
    first, lexicon = WORD.match(translation), lexicon_of(language)
    if first is None or not first[0].istitle() or first[0] in WORD.findall(source):
        return False
    return len(first[0]) < 3 or lexicon.is_empty or lexicon.has_in_lower_case(first[0])


def _names_of_numbers(text: str, changes: Changes) -> dict[str, str]:
    """Each goes by a short number that the text lacks, which keeps the grammar around it."""
    names = (str(name) for name in count(37, 4) if str(name) not in text)
    return dict(zip(changes.numbers, names, strict=False))
