"""Telling that a pair is no translation between its two languages: a copy, or text in another language."""

import re
from functools import cache, lru_cache
from typing import Any

import regex
from rapidfuzz.distance import Indel

from fairseq_docnmt.text.copied_words import copied_words
from fairseq_docnmt.text.language_names import language_code, same_language, varieties_agree
from fairseq_docnmt.text.lexicon import lexicon_of

_WORD = re.compile(r"[^\W\d_]+")
_PLAIN_WORD = regex.compile(r"""(?<![^\s("“„«¿¡'’])[\p{L}\p{M}]++(?:['’-][\p{L}\p{M}]++)*+(?![^\s\p{P}]|[-_./:(]\w)""")
"""A word that touches no digit or sign of code."""
_NEARLY_COPIED = 0.75
"""The share of their words that a text and its near copy have in the same order."""
_LONGEST_NAME = 4
_LEAST_IN_A_SENTENCE, _LEAST_PROSE_WORDS = 3, 7
"""So many words in lower case are more than a command line, with a full stop and without."""
_LONGEST_SMALL_WORD = 4
_LEAST_BYTES = 20
"""Less text does not show its language."""
_SURELY_KNOWN = 0.85
_CACHED_WORDS = 1 << 16
_LEAST_ODDS = 30
"""How much likelier than the expected language another must be."""
_CODES = {"nb": "no", "fil": "tl", "iw": "he"}
_TOO_ALIKE = ({"bs", "hr", "sr"}, {"da", "nn", "no"}, {"id", "ms"}, {"gl", "pt"}, {"xh", "zu"})
_MISLEADING = {"an", "la", "oc", "wa"}
"""The identifier takes jargon and terse French or Spanish for these, as it does for dialects with longer codes."""


class PairLanguages:
    """Checks pairs against a source and a target language. A language that it does not know is never wrong."""

    def __init__(self, languages: tuple[str, str]) -> None:
        self.languages = languages
        self._sides = [_ExpectedLanguage(*languages), _ExpectedLanguage(*reversed(languages))]
        self._are_one = same_language(*languages)

    def is_untranslated(self, source: str, target: str) -> bool:
        """Whether one side is a copy of the other, or nearly. Names, numbers and code may rightly be the same."""
        words = _WORD.findall(source.casefold()), _WORD.findall(target.casefold())
        if self._are_one or not words[0] or Indel.normalized_similarity(*words) < _NEARLY_COPIED:
            return False
        in_lower_case = [word for word in _PLAIN_WORD.findall(source) if word.islower()]
        if not in_lower_case and len(words[0]) <= _LONGEST_NAME and source.lower() != source.upper():
            return False
        first, second = self.languages
        if copied_words(source, target, (first, second)) or copied_words(target, source, (second, first)):
            return True
        # Prose in a third language has no word that either dictionary would call untranslated.
        least = _LEAST_IN_A_SENTENCE if source.endswith((".", "!", "?")) else _LEAST_PROSE_WORDS
        return words[0] == words[1] and len(in_lower_case) >= least

    def is_in_wrong_language(self, source: str, target: str) -> bool:
        """Whether either side is surely in another language than its own."""
        for expected, text, other in zip(self._sides, (source, target), (target, source), strict=True):
            if expected.rules_out(text, other):
                return True
        return False


class _ExpectedLanguage:
    """The language of one side. Its dictionary passes most lines cheaply, and py3langid judges the rest."""

    def __init__(self, language: str, other_language: str) -> None:
        code = language_code(language) or ""
        self._code = _CODES.get(code, code)
        self._is_in_usual_script = bool(code) and (code == "zh" or varieties_agree(language, code))
        self._accepted = {self._code}.union(*(group for group in _TOO_ALIKE if self._code in group))
        self._knows = lru_cache(_CACHED_WORDS)(lexicon_of(language).knows)
        self._other_knows = lru_cache(_CACHED_WORDS)(lexicon_of(other_language).knows)

    def rules_out(self, text: str, other_side: str) -> bool:
        if not self._is_in_usual_script or self._is_in_dictionary(text):
            return False
        # Longer words that the other side has too are names, titles and terms, which may be in any language.
        shared = {word for word in _WORD.findall(other_side.casefold()) if len(word) > _LONGEST_SMALL_WORD}
        words = [word for word in _PLAIN_WORD.findall(text) if word.casefold() not in shared]
        own = " ".join(words)
        if len(own.encode()) < _LEAST_BYTES or own.istitle() or self._code not in _identifier().labels:
            return False
        ranked = _identifier().rank(own)
        expected = sum(chance for code, chance in ranked if code in self._accepted)
        rival = next(chance for code, chance in ranked if len(code) == 2 and code not in _MISLEADING | self._accepted)
        return rival > _LEAST_ODDS * expected

    def _is_in_dictionary(self, text: str) -> bool:
        words = [word for word in _WORD.findall(text) if word.islower() and len(word) > 1]
        known = sum(map(self._knows, words))
        # Dictionaries hold many loanwords, so the other side's must not fit as well.
        return known >= _SURELY_KNOWN * len(words) and known > sum(map(self._other_knows, words))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # Its model takes a second to load.

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
