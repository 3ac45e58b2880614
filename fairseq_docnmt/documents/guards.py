"""Signs that a translation needs a second look. Each is a guess from the text alone."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from fairseq_docnmt.documents.words import UNSPACED, WORD, sentence_spans

_NUMBER = re.compile(r"\d+(?:[.,]\d+|[\s'’]\d{3}(?!\d))*")
_THOUSANDS = re.compile(r"\D(?=\d{3}(?!\d))")
_REPEATED = re.compile(r"(\S.{0,11}?)\1{5,}")
_INNER_STOP = re.compile(r"[.!?…]\S?\s+\S|[。！？].")
_LEAST_SHARE, _LONG_ENOUGH = 0.5, 25
_COPIED_SHARE, _ENOUGH_PAIRS = 0.5, 3
_SIGNS = ("Sm", "So")


def doubts_about(source: str, translation: str, languages: tuple[str, str]) -> Iterator[str]:
    if lost := _lost_numbers(source, translation):
        yield f"the number {', '.join(lost)} is lost or changed"
    if lost := [
        c for c in dict.fromkeys(source) if c > "\x7f" and unicodedata.category(c) in _SIGNS and c not in translation
    ]:
        yield f"the sign {' '.join(lost)} is lost or changed"
    if _most_repeats(translation) >= _most_repeats(source) + 2 or (
        _REPEATED.search(translation) and not _REPEATED.search(source)
    ):
        yield "the output repeats itself, and may be a loop"
    if _INNER_STOP.search(source):
        had, has = (len(sentence_spans(*side)) for side in zip((source, translation), languages, strict=True))
        if has < had:
            yield f"{had} sentences became {has}, so some may be lost; try --paragraphs"
    if not translation or (_size(source) >= _LONG_ENOUGH and _size(translation) < _LEAST_SHARE * _size(source)):
        yield "the output is far too short"
    if languages[0] != languages[1] and _is_copied(source, translation):
        yield "much of it is left untranslated"


def _is_copied(source: str, translation: str) -> bool:
    """Only pairs of plain words count, since names, code and single borrowed words rightly come through."""
    words = (source[:1].lower() + source[1:]).split()
    pairs = [pair for pair in pairwise(words) if all(word.isalpha() and word.islower() for word in pair)]
    kept = set(pairwise(WORD.findall(translation.lower())))
    return len(pairs) >= _ENOUGH_PAIRS and sum(pair in kept for pair in pairs) >= _COPIED_SHARE * len(pairs)


def _lost_numbers(source: str, translation: str) -> list[str]:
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
    return list(dict.fromkeys(lost))


def _most_repeats(text: str) -> int:
    words = WORD.findall(text.casefold())
    length = 8 if UNSPACED.search(text) else 4
    return max(Counter(zip(*(words[start:] for start in range(length)), strict=False)).values(), default=1)


def _size(text: str) -> int:
    return len(text) + 2 * len(UNSPACED.findall(text))
