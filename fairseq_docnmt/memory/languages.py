"""Telling from its words that a memory is in other languages, where its file names none or the wrong ones."""

import re
from collections.abc import Iterable, Sequence

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.memory.entries import Entry
from fairseq_docnmt.text.lexicon import lexicon_of

_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}(?=[,.!?:;]?(?!\S))")
_LEAST_WORDS = 8
_SURELY_KNOWN, _SURELY_UNKNOWN = 0.8, 0.5
"""Shares of a side's different words that a dictionary has. Jargon lowers both sides', so only a gap counts."""


def require_languages(name: str, sample: Sequence[Entry], languages: tuple[str, str]) -> None:
    sources, targets = _words(entry.source for entry in sample), _words(entry.target for entry in sample)
    if min(len(sources), len(targets)) < _LEAST_WORDS or any(lexicon_of(code).is_empty for code in languages):
        return
    source, target = languages
    shares = _known_share(sources, source), _known_share(targets, target)
    if min(_known_share(sources, target), _known_share(targets, source)) >= _SURELY_KNOWN > min(shares):
        raise UserError(f"{name} seems to go from {target} to {source}, not from {source} to {target}. Swap its sides.")
    if max(shares) >= _SURELY_KNOWN and min(shares) < _SURELY_UNKNOWN:
        side, language = ("sources", source) if shares[0] < shares[1] else ("translations", target)
        raise UserError(f"The {side} in {name} are not in {language}. Give a memory from {source} to {target}.")


def _words(texts: Iterable[str]) -> set[str]:
    """Words with a capital may be names, and those that touch signs may be code."""
    return {word for text in texts for word in _PLAIN_WORD.findall(text) if word.islower()}


def _known_share(words: set[str], language: str) -> float:
    return sum(map(lexicon_of(language).knows, words)) / len(words)
