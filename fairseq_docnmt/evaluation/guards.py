"""Signs that a translation needs a second look. Each is a guess from the text alone."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from fairseq_docnmt.evaluation.copies import untranslated
from fairseq_docnmt.evaluation.numbers import invented_numbers, lost_numbers, numbers_missing
from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.text.lexicon import lexicon_of
from fairseq_docnmt.text.words import UNSPACED, WORD, sentence_spans

_REPEATED = re.compile(r"(\S.{0,11}?)\1{5,}")
_INNER_STOP = re.compile(r"[.!?…]\S?\s+\S|[。！？].")
_INNER_CRY = re.compile(r"[!?]\W*\s\W*\w|[！？]\W*\w")
_LEAST_SHARE, _LONG_ENOUGH = 0.5, 25
_SLACK_CHARACTERS, _SLACK_WORDS = 20, 4
_LONG_WORD = re.compile(r"[^\W\d_]{3}")
_SAME_START, _TELLING_START = 3, 4
_STUTTER = re.compile(r"\b((?:\w\w+ ){4,8})(?:\w{1,2} )?\1|\b((?:\w\w+ ){2,3})\2\2")
_SIGNS = ("Sm", "So")


def lost_signs(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    signs = [sign for sign in dict.fromkeys(source) if sign > "\x7f" and unicodedata.category(sign) in _SIGNS]
    if lost := [sign for sign in signs if sign not in translation]:
        yield Finding("lost-sign", f"the sign {' '.join(lost)} is lost or changed", Severity.MINOR)


def loops(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    """One word of the source may become four, so a phrase may come back as often as a source word does."""
    words = [word[:_TELLING_START] for word in WORD.findall(source.casefold()) if len(word) >= _TELLING_START]
    allowed = max(_most_repeats(source), *Counter(words).values(), 1)
    repeats_words = _most_repeats(translation) >= allowed + 2 or (allowed == 1 and _stutters(source, translation))
    if repeats_words or (_REPEATED.search(translation) and not _REPEATED.search(source)):
        yield Finding("loop", "the output goes into a loop", Severity.FATAL)


def lost_sentences(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if _INNER_STOP.search(source):
        had, has = len(sentence_spans(source, languages[0])), len(sentence_spans(translation, languages[1]))
        has_fewer_cries = len(_INNER_CRY.findall(translation)) < len(_INNER_CRY.findall(source))
        if has < had:
            yield Finding("lost-sentences", f"{had} sentences became {has}, so some may be lost; try --paragraphs")
        elif has_fewer_cries and _size(translation) < _size(source):
            yield Finding("lost-sentences", "the words on one side of a ! or ? seem to be lost", Severity.MINOR)


def too_short(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if not translation or (_size(source) >= _LONG_ENOUGH and _size(translation) < _LEAST_SHARE * _size(source)):
        yield Finding("too-short", "the output is far too short", Severity.MAJOR)


def invented_text(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    """Far more text than the source can account for, much more with a new number, or mostly not words."""
    had, has = _count_words(source), _count_words(translation)
    is_too_long = _size(translation) > 2 * _size(source) + _SLACK_CHARACTERS and has >= 2 * had + _SLACK_WORDS
    has_no_words = bool(translation and _LONG_WORD.search(source)) and not WORD.search(translation)
    is_padded = _size(translation) > 2 * _size(source) and bool(numbers_missing(translation, source, languages[0]))
    if is_too_long or has_no_words or is_padded or (has > had + 1 and _is_gibberish(source, translation, languages[1])):
        yield Finding("invented-text", "the model makes up text", Severity.FATAL)


GUARDS = (lost_numbers, invented_numbers, lost_signs, loops, invented_text, lost_sentences, too_short, untranslated)


def _most_repeats(text: str) -> int:
    words = WORD.findall(text.casefold())
    length = 8 if UNSPACED.search(text) else 4
    return max(Counter(zip(*(words[start:] for start in range(length)), strict=False)).values(), default=1)


def _stutters(source: str, translation: str) -> bool:
    """Whether several words come twice in a row, or a few three times, although the source repeats none."""
    words = WORD.findall(source.casefold())
    has_repeats = any(word in words[place + 1 : place + 4] for place, word in enumerate(words) if len(word) > 1)
    return not has_repeats and bool(_STUTTER.search(" ".join([*WORD.findall(translation.casefold()), ""])))


def _size(text: str) -> int:
    return len(text) + 2 * len(UNSPACED.findall(text))


def _count_words(text: str) -> int:
    """A word of a script without spaces has about two characters."""
    return len(list(filter(WORD.search, UNSPACED.sub(" ", text).split()))) + len(UNSPACED.findall(text)) // 2


def _is_gibberish(source: str, translation: str, language: str) -> bool:
    """Whether most words are neither of the language, nor like any of the source."""
    starts = {word[:_SAME_START] for word in WORD.findall(source.casefold())}
    words = [word for word in WORD.findall(translation) if word.isalpha() and len(word) >= _SAME_START]
    new = [word for word in words if word[:_SAME_START].casefold() not in starts]
    if len(new) <= _count_words(source) or lexicon_of(language).is_empty:
        return False
    return 2 * sum(not lexicon_of(language).knows(word) for word in new) > len(words)
