"""Words and sentences, in scripts with spaces and without."""

import unicodedata

import regex
import sentencex

from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.passage import MARK, MARKS

Span = tuple[int, int]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"[{MARKS}]|(?=[{_UNSPACED}])\X|(?:(?![{_UNSPACED}])\w)+")
"""A mark counts as a word. So does each character of a script without spaces."""
UNSPACED = regex.compile(f"[{_UNSPACED}\u3001-\u303f\uff00-\uffef]")
_LETTER = regex.compile(r"\p{L}")
_ENCLOSING = regex.compile(r"""["“”«»()\[\]]|(?<!\w)['‘]|['’](?!\w)""")
_ENDED = regex.compile(r"(?r)[\p{Sentence_Terminal}…]\W*$")
_CRY = regex.compile(r"[!?][^\w.]*$")
_LONG_SENTENCE = 120
_CAPITAL = "Ω"
"""The splitter sees this in place of a mark. It would take `X.` for an initial, which ends no sentence."""
_UNSEEN = dict.fromkeys("\u00ad\u034f\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u2066\u2067\u2068\u2069")
"""Soft hyphens, and the marks of word breaks and direction. The joiners U+200C and U+200D are part of spelling."""
_LIGATURES = {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_LEGIBLE = str.maketrans({**_UNSEEN, **_LIGATURES, "\u2010": "-", "\u2011": "-"})


def legible(text: str) -> str:
    """Undo what typesetting has done to words: a model takes `gov\\xadern` for two words, and `ﬁle` for none."""
    return text.translate(_LEGIBLE)


def has_words(text: str) -> bool:
    return bool(_LETTER.search(text))


def word_spans(text: str) -> list[Span]:
    return [found.span() for found in WORD.finditer(text)]


def trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    first = end - len(part.lstrip())
    return first, max(first, start + len(part.rstrip()))


def sentence_spans(text: str, language: str) -> list[Span]:
    """Return each sentence's range. A long quotation or bracket is split too, since a model would cut it short."""
    code, spans = language_code(language) or "en", []
    plain = regex.sub(r"\s", " ", MARK.sub(_CAPITAL, text))
    for start, end in _split(plain, code):
        is_long = end - start > _LONG_SENTENCE and _ENCLOSING.search(plain, start, end)
        inner = _split(_ENCLOSING.sub(" ", plain[start:end]), code) if is_long else [(0, 0)]
        # An opening quote was blanked, so a sentence starts after the last real space before its first word.
        starts = [start, *(plain.rfind(" ", start, trimmed(plain, start + at, end)[0] + 1) + 1 for at, _ in inner[1:])]
        starts = sorted({at for at in starts if at == start or (at > start and _ENDED.search(plain, start, at))})
        spans += [trimmed(plain, *span) for span in zip(starts, [*starts[1:], end], strict=True)]
    joined: list[Span] = []
    for start, end in (span for span in spans if span[0] < span[1]):
        # A stop inside a word, as in PREFIX.LANG, ends nothing.
        is_inside = joined and text[start - 1] in ".!?" and not (MARK.match(text[start]) or UNSPACED.match(text[start]))
        only_closes = joined and not _ENCLOSING.sub("", text[start:end]).strip()
        goes_on = joined and _is_an_aside(text[slice(*joined[-1])], text[start:end])
        joined.append((joined.pop()[0] if is_inside or only_closes or goes_on else start, end))
    return joined


def _is_an_aside(before: str, after: str) -> bool:
    """A writer who starts sentences with capitals goes on in lower case only as in `Are you going? she asked.`"""
    first = _LETTER.search(before)
    return bool(first and first[0].isupper() and after[0].islower() and _CRY.search(before))


def _split(text: str, code: str) -> list[Span]:
    starts = sorted({0, *(found["start_index"] for found in sentencex.get_sentence_boundaries(code, text))})
    return list(zip(starts, [*starts[1:], len(text)], strict=True))
