"""Terms that must be translated in one way: reading them, and finding them in a sentence and in its translation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.texts import term_pairs, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE
from fairseq_docnmt.markup.phrases import Phrase, tokens_of
from fairseq_docnmt.text.lexicon import lexicon_of
from fairseq_docnmt.text.lines import normalize
from fairseq_docnmt.text.plurals import plurals_of
from fairseq_docnmt.text.words import Span

GlossarySource = str | Path | Mapping[str, str]
MAX_TERMS, MAX_TERM_LENGTH = 200_000, 200
_ENGLISH_VERB_ENDINGS = ("ed", "ing")
_BEFORE_ENGLISH_VERBS = "we they he she must will would should shall could might cannot please".split()  # noqa: SIM905
_BEFORE_ENGLISH_NOUNS = "a an the my your our their his its every".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Term:
    source: Phrase
    targets: tuple[Phrase, ...]
    """Any of the targets will do. The earlier ones are preferred."""


class Occurrence(NamedTuple):
    span: Span
    term: Term
    is_plural: bool = False
    has_capital: bool = False

    @property
    def name(self) -> str:
        return "` or `".join(target.text for target in self.term.targets)

    def written(self, target: Phrase) -> str:
        """Return a target with the plural and the capital of the source."""
        text = target.plural if self.is_plural else target.text
        return text[0].upper() + text[1:] if self.has_capital and text.split()[0].islower() else text


class Glossary:
    """Source terms with their targets, indexed by their first word."""

    def __init__(
        self, pairs: Iterable[tuple[str, str]], source_language: str | None, target_language: str | None
    ) -> None:
        self._lexicon, target_lexicon = lexicon_of(source_language), lexicon_of(target_language)
        targets = defaultdict(list)
        for source, target in pairs:
            targets[normalize(source)].append(normalize(target))
        self._by_first_word: dict[str, list[Term]] = defaultdict(list)
        for source, wanted in targets.items():
            phrases = tuple(Phrase(target, target_lexicon) for target in dict.fromkeys(wanted))
            term = Term(Phrase(source, self._lexicon), phrases)
            first = term.source.words[0].lower()
            for key in {first, self._lexicon.stem(first), *plurals_of(first, self._lexicon.language)}:
                self._by_first_word[key].append(term)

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
        rows = term_pairs(source, target)
        return cls(_checked(rows, str(given)), source_language or source.language, target_language or target.language)

    def find(self, sentence: str, any_case: bool = False) -> list[Occurrence]:
        """Return a sentence's terms. Of two that overlap, the longer wins, and then the one that is spelled alike."""
        words, spans = tokens_of(sentence)
        found = []
        for place, word in enumerate(words):
            keys = dict.fromkeys((word.lower(), self._lexicon.lemma(word), self._lexicon.stem(word)))
            for term in dict.fromkeys(term for key in keys for term in self._by_first_word.get(key, ())):
                own = words[place : place + len(term.source.words)]
                is_term = term.source.matches(own, any_case) and self._is_given_form(own, term)
                before, after = words[place - 1 : place], words[place + len(own) : place + len(own) + 1]
                if is_term and not _is_in_another_use("".join(before).lower(), own, "".join(after), term):
                    found.append((-len(own), place, _distance(own, term.source), term))
        taken: set[int] = set()
        occurrences = []
        for _, place, (is_inflected, _), term in sorted(found, key=lambda entry: entry[:3]):
            places = range(place, place + len(term.source.words))
            if taken.isdisjoint(places):
                taken.update(places)
                span, has_capital = (spans[place][0], spans[places[-1]][1]), place == 0 and words[0][0].isupper()
                occurrences.append(Occurrence(span, term, is_inflected, has_capital))
        return sorted(occurrences, key=lambda occurrence: occurrence.span)

    def _is_given_form(self, words: Sequence[str], term: Term) -> bool:
        """A term that is itself a form, as `settings` is, stands for no other."""
        for word, own in zip(map(str.lower, words), map(str.lower, term.source.words), strict=True):
            if word != own and word not in plurals_of(own, self._lexicon.language) and self._lexicon.lemma(own) != own:
                return False
        return True

    def places(self, due: Sequence[Occurrence], translation: str) -> dict[Occurrence, Span]:
        """Return where a translation has the terms that it has. Each needs words of its own."""
        words, spans = tokens_of(translation)
        found, taken = {}, set[int]()
        for occurrence in sorted(due, key=lambda each: (-len(each.term.targets[0].text), each.span)):
            matches = filter(None, (target.places_in(words, taken) for target in occurrence.term.targets))
            if places := min(matches, default=None):
                taken.update(places)
                found[occurrence] = (spans[places[0]][0], spans[places[-1]][1])
        return found

    def missing(self, due: Sequence[Occurrence], translation: str) -> list[Occurrence]:
        found = self.places(due, translation)
        return [occurrence for occurrence in due if occurrence not in found]

    def share_in(self, sources: Sequence[str], translations: Sequence[str]) -> float | None:
        """Return the percentage of the terms due that appear, or None if none is due."""
        counts: Counter[str] = Counter()
        for source, translation in zip(sources, translations, strict=True):
            due = self.find(source)
            counts.update(due=len(due), missing=len(self.missing(due, translation)))
        return 100 * (1 - counts["missing"] / counts["due"]) if counts["due"] else None


def _is_in_another_use(before: str, words: Sequence[str], after: str, term: Term) -> bool:
    """English spells nouns and verbs alike. Where the words leave no doubt, a term of the other kind is not due."""
    if term.source.lexicon.language != "en":
        return False
    pairs = zip(map(str.lower, words), map(str.lower, term.source.words), strict=True)
    has_verb_ending = any(word != own and word.endswith(_ENGLISH_VERB_ENDINGS) for word, own in pairs)
    has_an_object = before in ("to", "who") and after in _BEFORE_ENGLISH_NOUNS and words == term.source.words
    if has_verb_ending or has_an_object or before in _BEFORE_ENGLISH_VERBS:
        return all(target.is_no_verb for target in term.targets)
    return before in _BEFORE_ENGLISH_NOUNS and all(target.is_only_verb for target in term.targets)


def _distance(words: Sequence[str], phrase: Phrase) -> tuple[bool, bool]:
    """Whether matching words differ from the phrase by their form, and whether they differ at all."""
    pairs = list(zip(words, phrase.words, strict=True))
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
