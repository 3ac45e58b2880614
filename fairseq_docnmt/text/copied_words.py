"""Which words of a source came through untranslated, and which were right to."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby, pairwise
from typing import NamedTuple

import regex

from fairseq_docnmt.text.language_names import same_language
from fairseq_docnmt.text.lexicon import Lexicon, lexicon_of
from fairseq_docnmt.text.words import UNSPACED, WORD, Span

_CODE = regex.compile(r"[_=\\|<>#$@~*{}\[\]]|\w\(\)|\w[.:]+\w|(?<!\w)(?:--?|[./])\w|\w/.*/|\p{Ll}\p{Lu}|\p{L}\d")
_QUOTED = regex.compile(r""""[^"]+"|“[^”]+”|«[^»]+»|„[^“]+“|(?<!\w)['‘`][^\s].*?['’](?!\w)""")
_WORDS_OF_A_SPEECH_TAG = 3
_SHORTEST_CONTENT_WORD = 4
_LONGEST_NAME = 4
_LEAST_RUN, _MOST_COPIED, _WHOLLY_COPIED = 3, 0.5, 0.75


class Kind(Enum):
    FOREIGN = auto()
    """A common word that the target language lacks."""
    SHARED = auto()
    """A word in lower case that may be right in both languages."""
    KEPT = auto()
    """A name, a number, code or a quotation."""


class Word(NamedTuple):
    text: str
    span: Span
    kind: Kind


def copied_words(source: str, translation: str, languages: tuple[str, str]) -> list[Word]:
    """Return the words that show a translation to be wholly or partly a copy. A few loanwords do not."""
    texts, written = WORD.findall(source.casefold()), WORD.findall(translation.casefold())
    pairs = set(pairwise(written))
    if same_language(*languages) or (texts != written and pairs.isdisjoint(pairwise(texts))):
        return []
    words = words_of(source, languages)
    foreign = [word for word in words if word.kind is Kind.FOREIGN]
    is_certain = not (lexicon_of(languages[0]).is_empty or lexicon_of(languages[1]).is_empty)
    if texts == written:
        is_telling = len(foreign) >= _LEAST_RUN or any(len(word.text) >= _SHORTEST_CONTENT_WORD for word in foreign)
        is_a_cry = len(words) == 1 and source.endswith(("!", "…", "..."))
        is_a_term = len(foreign) == 1 and any(word.kind is Kind.KEPT and word.text.islower() for word in words)
        plain = [word for word in words if word.kind is not Kind.KEPT]
        if is_certain and len(plain) >= _LEAST_RUN + (not foreign):
            return plain
        return foreign if is_telling and not (is_a_cry or is_a_term) and (is_certain or len(foreign) > 1) else []
    runs = list(_copied_runs(words, pairs))
    copied = [word for run in runs for word in run if word.kind is Kind.FOREIGN]
    if is_title(source):  # Part of a title may well be a name.
        is_copy = len(copied) >= max(2, _WHOLLY_COPIED * len(foreign)) and copied[0] is foreign[0]
        has_small_words = len(copied) >= max(_LEAST_RUN, _MOST_COPIED * len(foreign))
        return copied if is_copy or (has_small_words and any(word.text.islower() for word in copied)) else []
    least = _LEAST_RUN if is_certain else _LEAST_RUN + 1
    if len(copied) >= max(least, _MOST_COPIED * len(foreign)):
        return copied
    in_runs = []
    for run in runs:
        own = [word for word in run if word.kind is Kind.FOREIGN]
        plain = [word for word in run if word.kind is not Kind.KEPT]
        if len(own) >= least * (2 if UNSPACED.match(run[0].text) else 1):
            in_runs += own
        elif is_certain and len(plain) >= _LEAST_RUN and len(run) >= _WHOLLY_COPIED * len(words):
            in_runs += plain  # Words that both languages have seldom stand in the same order for so long.
    return in_runs


def words_of(source: str, languages: tuple[str, str]) -> list[Word]:
    """Say of each word of a source whether a translation may hold it."""
    own, other = map(lexicon_of, languages)
    found, kept = list(WORD.finditer(source)), _kept_ranges(source)
    capitals_are_plain = is_title(source) and not _is_name([word[0] for word in found], own)
    words = []
    for place, word in enumerate(found):
        text, kind = word[0], Kind.KEPT
        is_plain = text == text.lower() or (text.istitle() and (capitals_are_plain or _starts(source, word.start())))
        if own.capitalises_nouns:
            is_plain = is_plain or text.istitle()
        if text.isalpha() and is_plain and not any(start <= word.start() < end for start, end in kept):
            kind = _kind(text, own, other)
        is_first_of_name = place == 0 and len(found) > 1 and found[1][0].istitle() and not capitals_are_plain
        words.append(Word(text, word.span(), Kind.KEPT if is_first_of_name and is_title(source) else kind))
    return words


def may_be_a_name(source: str) -> bool:
    """Whether a text is so short, and so cased, that only a model can tell a label from a name or a command."""
    words = WORD.findall(source)
    has_one_case = is_title(source) or source.islower()
    return len(words) <= _LONGEST_NAME and has_one_case


def is_title(source: str) -> bool:
    """Whether it is a heading or a label in Title Case."""
    content = [word for word in regex.findall(r"\b\p{L}+\b", source) if len(word) >= _SHORTEST_CONTENT_WORD]
    capitals = sum(word[0].isupper() for word in content)
    is_sentence = source.rstrip().endswith(".") and len(content) <= _LONGEST_NAME + 1
    return len(content) > 0 and source[:1] != source[:1].lower() and capitals > 0.75 * len(content) and not is_sentence


def _kind(word: str, own: Lexicon, other: Lexicon) -> Kind:
    if own.is_empty:
        return Kind.FOREIGN if word == word.lower() and not other.knows(word) else Kind.SHARED
    if not own.is_common(word):
        return Kind.KEPT
    return Kind.SHARED if len(word) == 1 or other.is_common(word) else Kind.FOREIGN


def _starts(source: str, place: int) -> bool:
    return not WORD.search(source, 0, place) or source[:place].rstrip()[-1] in ".!?:"


def _is_name(words: list[str], own: Lexicon) -> bool:
    """Whether a few words in capitals hold one that is only a name, as `Red Hat Linux` does."""
    words = list(filter(str.isalpha, words))
    is_run = len(words) <= _LONGEST_NAME and all(word[0].isupper() for word in words)
    return is_run and not own.is_empty and not all(word.isupper() or own.is_common(word) for word in words)


def _kept_ranges(source: str) -> list[Span]:
    """Return the ranges of code, of a whole command line, and of quotations other than a speaker's words."""
    ranges = [chunk.span() for chunk in regex.finditer(r"\S+", source) if _CODE.search(chunk[0])]
    if ranges and not source[0].isupper() and (source[-1] not in ".!?:," or source.endswith("]...")):
        return [(0, len(source))]
    words_outside = len(WORD.findall(_QUOTED.sub(" ", source)))
    for quote in _QUOTED.finditer(source):
        is_speech = quote[0][-2] in ",!?" or (quote[0][-2] == "." and words_outside < _WORDS_OF_A_SPEECH_TAG)
        if words_outside > (_WORDS_OF_A_SPEECH_TAG if is_speech else 0):
            ranges.append(quote.span())
    return ranges


def _copied_runs(words: list[Word], pairs: set[tuple[str, str]]) -> Iterator[list[Word]]:
    """Yield each run of source words whose neighbours are neighbours in the translation too."""

    def is_copied(pair: tuple[Word, Word]) -> bool:
        return (pair[0].text.casefold(), pair[1].text.casefold()) in pairs

    for copied, group in groupby(pairwise(words), is_copied):
        firsts, seconds = zip(*group, strict=True)
        run = [firsts[0], *seconds]
        if copied and not _is_a_long_name(run):
            yield run


def _is_a_long_name(run: list[Word]) -> bool:
    """Whether only small words stand between its names, as in `Association for the Study of Diabetes`."""
    plain = [word for word in run if word.kind is not Kind.KEPT]
    return run[0].kind is run[-1].kind is Kind.KEPT and 2 * len(plain) <= len(run)
