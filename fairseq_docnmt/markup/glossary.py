"""Terms that must be translated in one way: reading them, and finding them in a sentence and in its translation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import regex

from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.texts import texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE
from fairseq_docnmt.markup.plurals import in_plural, plurals_of
from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.words import WORD, Span

GlossarySource = str | Path | Mapping[str, str]
MAX_TERMS, MAX_TERM_LENGTH = 200_000, 200
_TOKEN = regex.compile(rf"{WORD.pattern}|\S")
_SAME_SIGNS = str.maketrans("’‘‐‑", "''--")


class _Phrase:
    """A phrase matches whole words. A word in lower case also matches with capitals, and any in its plural."""

    def __init__(self, text: str, language: str) -> None:
        self.words = _TOKEN.findall(text.translate(_SAME_SIGNS))
        self.forms = [{word, *plurals_of(word, language)} for word in self.words]

    def matches(self, words: Sequence[str], any_case: bool) -> bool:
        if len(words) != len(self.words):
            return False
        for word, forms in zip(words, self.forms, strict=True):
            is_cased = any(word in (form, form[0].upper() + form[1:], form.upper()) for form in forms)
            if not (is_cased or (any_case and word.casefold() in map(str.casefold, forms))):
                return False
        return True


@dataclass(frozen=True)
class Term:
    source: str
    targets: tuple[str, ...]
    """Any of the targets will do. The first is the one that is put in."""


class Occurrence(NamedTuple):
    span: Span
    term: Term
    wanted: str
    """The target, with the capital or the plural of the source."""


class Glossary:
    """Source terms with their targets, indexed by their first word."""

    def __init__(
        self, pairs: Iterable[tuple[str, str]], source_language: str | None, target_language: str | None
    ) -> None:
        self._target_language = language_code(target_language) or ""
        targets = defaultdict(list)
        for source, target in pairs:
            targets[normalize(source)].append(normalize(target))
        self._by_first_word: dict[str, list[tuple[_Phrase, Term]]] = defaultdict(list)
        for source, wanted in targets.items():
            phrase = _Phrase(source, language_code(source_language) or "")
            for form in {form.casefold() for form in phrase.forms[0]}:
                self._by_first_word[form].append((phrase, Term(source, tuple(dict.fromkeys(wanted)))))

    @classmethod
    def load(cls, given: GlossarySource, source_language: str | None, target_language: str | None) -> "Glossary":
        """Read a table of two columns, or a mapping. A language that is None is the file's, if it names one."""
        if isinstance(given, Mapping):
            return cls(_checked(given.items(), "The glossary"), source_language, target_language)
        texts = texts_in(given, needs_pairs=True)
        if len(texts) < 2:
            raise UserError(f"{given} has one column. A glossary has two, source and target, as TSV, CSV or XLSX.")
        (source,), (target,) = choose(texts, SOURCE, source_language), choose(texts, REFERENCE, target_language)
        if source == target:
            raise UserError(f"{given} does not tell the source from the target. Name both languages in its header.")
        rows = ((left.text, right.text) for left, right in zip(source.segments(), target.segments(), strict=True))
        return cls(_checked(rows, str(given)), source_language or source.language, target_language or target.language)

    def find(self, sentence: str, any_case: bool = False) -> list[Occurrence]:
        """Return a sentence's terms. Of two that overlap, the longer wins, and then the one that is spelled alike."""
        words, spans = _tokens(sentence)
        found = []
        for place, word in enumerate(words):
            for phrase, term in self._by_first_word.get(word.casefold(), ()):
                if phrase.matches(words[place : place + len(phrase.words)], any_case):
                    found.append((place, len(phrase.words), phrase, term))
        taken: set[int] = set()
        occurrences = []
        for place, size, phrase, term in sorted(found, key=lambda f: (-f[1], f[0], _distance(words[f[0] :], f[2]))):
            if taken.isdisjoint(range(place, place + size)):
                taken.update(range(place, place + size))
                is_plural = _distance(words[place:], phrase)[0]
                wanted = in_plural(term.targets[0], self._target_language) if is_plural else term.targets[0]
                is_capital = place == 0 and words[0][0].isupper() and wanted.split()[0].islower()
                wanted = wanted[0].upper() + wanted[1:] if is_capital else wanted
                occurrences.append(Occurrence((spans[place][0], spans[place + size - 1][1]), term, wanted))
        return sorted(occurrences, key=lambda occurrence: occurrence.span)

    def check(self, due: Sequence[Occurrence], translation: str) -> tuple[list[Occurrence], list[Span]]:
        """Return the terms that a translation lacks, and where it has the others. Each needs words of its own."""
        words, spans = _tokens(translation)
        missing, found = [], []
        taken: set[int] = set()
        for occurrence in sorted(due, key=lambda occurrence: (-len(occurrence.term.targets[0]), occurrence.span)):
            phrases = [_Phrase(target, self._target_language) for target in occurrence.term.targets]
            for phrase, place in product(phrases, range(len(words))):
                run = range(place, place + len(phrase.words))
                if taken.isdisjoint(run) and phrase.matches(words[run.start : run.stop], False):
                    taken.update(run)
                    found.append((spans[run[0]][0], spans[run[-1]][1]))
                    break
            else:
                missing.append(occurrence)
        return missing, found

    def share_in(self, sources: Sequence[str], translations: Sequence[str]) -> float | None:
        """Return the percentage of the terms due that appear, or None if none is due."""
        counts: Counter[str] = Counter()
        for source, translation in zip(sources, translations, strict=True):
            due = self.find(source)
            counts.update(due=len(due), missing=len(self.check(due, translation)[0]))
        return 100 * (1 - counts["missing"] / counts["due"]) if counts["due"] else None


def _tokens(text: str) -> tuple[list[str], list[Span]]:
    found = list(_TOKEN.finditer(text.translate(_SAME_SIGNS)))
    return [token[0] for token in found], [token.span() for token in found]


def _distance(words: Sequence[str], phrase: _Phrase) -> tuple[bool, bool]:
    """Whether matching words differ from the phrase by a plural, and whether they differ at all."""
    pairs = list(zip(words, phrase.words, strict=False))
    return any(ours.casefold() != theirs.casefold() for ours, theirs in pairs), any(a != b for a, b in pairs)


def _checked(rows: Iterable[tuple[str, str]], name: str) -> Iterator[tuple[str, str]]:
    count = 0
    for source, target in ((normalize(source), normalize(target)) for source, target in rows):
        if not (source or target):
            continue
        if not (source and target):
            raise UserError(f"{name}: `{source or target}` has nothing in its other column. Fill it in, or remove it.")
        if max(len(source), len(target)) > MAX_TERM_LENGTH:
            raise UserError(f"{name}: `{source[:40]}…` is too long for a term: over {MAX_TERM_LENGTH} characters.")
        if (count := count + 1) > MAX_TERMS:
            raise UserError(f"{name} has more than {MAX_TERMS:,} terms. Keep those of the text's field.")
        yield source, target
    if not count:
        raise UserError(f"{name} holds no terms.")
