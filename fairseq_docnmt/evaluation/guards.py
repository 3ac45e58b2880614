"""Signs that a translation needs a second look. Each is a guess from the text alone."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.text.words import UNSPACED, WORD, sentence_spans

_NUMBER = re.compile(r"\d+(?:[.,]\d+|[\s'’]\d{3}(?!\d))*")
_THOUSANDS = re.compile(r"\D(?=\d{3}(?!\d))")
_REPEATED = re.compile(r"(\S.{0,11}?)\1{5,}")
_INNER_STOP = re.compile(r"[.!?…]\S?\s+\S|[。！？].")
_LEAST_SHARE, _LONG_ENOUGH = 0.5, 25
_COPIED_SHARE, _ENOUGH_PAIRS = 0.5, 3
_SIGNS = ("Sm", "So")


def lost_numbers(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    """1,250.5 and 1 250,5 are the same number, and 1.5 and 15 are not."""

    def value(number: str) -> str:
        digits = "".join(str(unicodedata.digit(c, ".")) for c in _THOUSANDS.sub("", number))
        return digits.lstrip("0")

    values = Counter(map(value, _NUMBER.findall(translation)))
    runs = set(map(value, re.findall(r"\d+", translation)))
    lost = []
    for number in _NUMBER.findall(source):
        parts = re.findall(r"\d+", number)
        is_a_list = (len(parts) > 2 or " " in number) and runs.issuperset(map(value, parts))
        if not (value(number) in values or is_a_list or (len(parts) == 1 and value(number) in runs)):
            lost.append(number)
    if lost:
        yield Finding("lost-number", f"the number {', '.join(dict.fromkeys(lost))} is lost or changed")


def lost_signs(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    signs = [sign for sign in dict.fromkeys(source) if sign > "\x7f" and unicodedata.category(sign) in _SIGNS]
    if lost := [sign for sign in signs if sign not in translation]:
        yield Finding("lost-sign", f"the sign {' '.join(lost)} is lost or changed")


def loops(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    repeats_words = _most_repeats(translation) >= _most_repeats(source) + 2
    if repeats_words or (_REPEATED.search(translation) and not _REPEATED.search(source)):
        yield Finding("loop", "the output repeats itself, and may be a loop")


def lost_sentences(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if _INNER_STOP.search(source):
        had, has = len(sentence_spans(source, languages[0])), len(sentence_spans(translation, languages[1]))
        if has < had:
            yield Finding("lost-sentences", f"{had} sentences became {has}, so some may be lost; try --paragraphs")


def too_short(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if not translation or (_size(source) >= _LONG_ENOUGH and _size(translation) < _LEAST_SHARE * _size(source)):
        yield Finding("too-short", "the output is far too short")


def untranslated(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    """Only pairs of plain words count, since names, code and single borrowed words rightly come through."""
    words = (source[:1].lower() + source[1:]).split()
    pairs = [pair for pair in pairwise(words) if all(word.isalpha() and word.islower() for word in pair)]
    kept = set(pairwise(WORD.findall(translation.lower())))
    copied = sum(pair in kept for pair in pairs)
    if languages[0] != languages[1] and len(pairs) >= _ENOUGH_PAIRS and copied >= _COPIED_SHARE * len(pairs):
        yield Finding("untranslated", "much of it is left untranslated")


GUARDS = (lost_numbers, lost_signs, loops, lost_sentences, too_short, untranslated)


def _most_repeats(text: str) -> int:
    words = WORD.findall(text.casefold())
    length = 8 if UNSPACED.search(text) else 4
    return max(Counter(zip(*(words[start:] for start in range(length)), strict=False)).values(), default=1)


def _size(text: str) -> int:
    return len(text) + 2 * len(UNSPACED.findall(text))
