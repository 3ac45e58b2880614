"""What a dictionary knows of a language's words: which exist, which are names, and the forms of each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from os.path import commonprefix

import langcodes
import snowballstemmer

from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.plurals import plurals_of

_SIMPLEMMA_CODES = {"no": "nb", "hr": "hbs", "sr": "hbs", "bs": "hbs", "fil": "tl"}
_INFINITIVES = {
    **dict.fromkeys(("fr", "es", "pt", "ca", "gl", "it"), (("r", "re"), 9)),
    **dict.fromkeys(("ru", "uk", "pl", "cs", "sk"), (("ть", "ти", "ся", "ć", "t", "ť"), 13)),
    "ro": (("a", "e", "i", "î"), 15),
    "de": (("en", "ern", "eln"), 7),
    "nl": (("n",), 5),
}
"""How a verb ends in the dictionary, and the fewest forms that tell it from a noun that ends alike."""
_ENDING = 2
"""Gender and number change at most so many letters."""
_AGREEMENTS = ("e", "es", "s")
_USUAL_SHARE = 0.3
_REMEMBERED_WORDS = 50_000


class Lexicon:
    """One language's words, from simplemma. They are read when first asked for, and some languages have none."""

    def __init__(self, language: str) -> None:
        self.language, self.capitalises_nouns = language, language in ("de", "lb")
        self._usual_endings: dict[str, list[str]] = {}

    @cached_property
    def _lemmas(self) -> Mapping[str, str]:
        return self._dictionary(is_compact=True)

    @cached_property
    def _lemma_of(self) -> Callable[[str], str]:
        return lru_cache(_REMEMBERED_WORDS)(lambda word: self._lemmas.get(word, ""))

    def _dictionary(self, *, is_compact: bool) -> Mapping[str, str]:
        """A compact one takes a sixth of the memory, but is slow to go through."""
        from simplemma import strategies  # Most short inputs need none.

        factory = strategies.StreamDictionaryFactory() if is_compact else strategies.DefaultDictionaryFactory()
        try:
            return factory.get_dictionary(_SIMPLEMMA_CODES.get(self.language, self.language))
        except ValueError:
            return {}

    @property
    def is_empty(self) -> bool:
        return not self._lemmas

    def knows(self, word: str) -> bool:
        return bool(self._lemma_of(word.lower()) or self._lemma_of(word.capitalize()))

    def is_common(self, word: str) -> bool:
        """Whether it is a word of the language, and more than a name."""
        has_no_case = word.lower() == word.upper()
        return self.knows(word) if self.capitalises_nouns or has_no_case else self.has_in_lower_case(word)

    def has_in_lower_case(self, word: str) -> bool:
        return self._lemma_of(word.lower()).islower()

    def lemma(self, word: str) -> str:
        return (self._lemma_of(word) or self._lemma_of(word.lower()) or word).lower()

    @property
    def tells_verbs(self) -> bool:
        return self.language in _INFINITIVES

    def ends_like_a_verb(self, word: str) -> bool:
        is_a_noun = self.capitalises_nouns and word[:1].isupper()
        return self.tells_verbs and not is_a_noun and word.lower().endswith(_INFINITIVES[self.language][0])

    def conjugates(self, word: str) -> bool:
        """Whether it is the dictionary form of a verb."""
        if not self.ends_like_a_verb(word):
            return False
        return len(self._paradigms.get(word.lower(), ())) >= _INFINITIVES[self.language][1]

    def is_only_a_verb(self, word: str) -> bool:
        """Whether it is a form of a verb. One that is a noun too is mostly filed as that."""
        return self.conjugates(self._lemma_of(word) or self.lemma(word))

    def may_be_a_verb(self, word: str) -> bool:
        if not self.knows(word) or self.is_only_a_verb(word):
            return True
        start = word.lower()[: max(3, len(word) - _ENDING - 1)]
        verbs = filter(self.conjugates, (lemma for lemma in self._paradigms if lemma.startswith(start)))
        return any(word.lower() in self.forms(verb) for verb in verbs)

    def forms(self, word: str) -> frozenset[str]:
        """Return a word's forms in lower case. One that the dictionary lacks has only its regular plurals."""
        own, lemma = word.lower(), self.lemma(word)
        if not self.knows(word):
            return frozenset({own, *plurals_of(own, self.language)})
        forms = {own, *self._paradigms.get(lemma, ())}
        if lemma != own:  # The term was given in a form of its own, such as a participle, so it keeps that sense.
            forms = {form for form in forms if max(len(form), len(own)) - len(commonprefix([form, own])) <= _ENDING}
        elif self.conjugates(own):
            return frozenset(forms | self._shorter(own, forms) | self._longer(forms - {own}) | self._regular(own))
        return frozenset({*forms, *self._shorter(own, forms), *filter(self.knows, plurals_of(own, self.language))})

    def stem(self, word: str) -> str:
        return self._stem(word.lower())

    def _shorter(self, word: str, forms: set[str]) -> set[str]:
        """The dictionary has one lemma for each spelling, so `porte`, a noun too, is not filed under `porter`."""
        starts = {form[:-length] for form in forms for length in range(1, _ENDING + 1)}
        root = self.stem(word) if self.conjugates(word) else word
        return {start for start in starts if start in self._lemmas and len(start) > 2 and not root.startswith(start)}

    def _longer(self, forms: set[str]) -> set[str]:
        """Nor is `portée`. Such a form has the stem of one that is, and an ending of gender or number."""
        longer = {(form, form + ending) for form in forms for ending in _AGREEMENTS}
        return {word for form, word in longer if word in self._lemmas and self.stem(word) == self.stem(form)}

    def _regular(self, verb: str) -> set[str]:
        """Nor is `améliorant`. Such a form has an ending that is usual among the verbs that end alike."""
        kind = verb[-_ENDING - 1 :]
        if kind not in self._usual_endings:
            alike = [lemma for lemma in self._paradigms if lemma.endswith(kind) and self.conjugates(lemma)]
            roots_and_forms = ((lemma[:-_ENDING], form) for lemma in alike for form in self._paradigms[lemma])
            counts = Counter(form[len(root) :] for root, form in roots_and_forms if form.startswith(root))
            self._usual_endings[kind] = [end for end, count in counts.items() if count >= _USUAL_SHARE * len(alike)]
        return {form for ending in self._usual_endings[kind] if (form := verb[:-_ENDING] + ending) in self._lemmas}

    @cached_property
    def _paradigms(self) -> Mapping[str, list[str]]:
        paradigms = defaultdict(list)
        for form, lemma in self._dictionary(is_compact=False).items():
            if form.isalpha() and form[0].isupper() == lemma[0].isupper():
                paradigms[lemma.lower()].append(form.lower())
        return dict(paradigms)

    @cached_property
    def _stem(self) -> Callable[[str], str]:
        name = langcodes.get(self.language or "und").language_name().split()[0].lower()
        return snowballstemmer.stemmer(name).stemWord if name in snowballstemmer.algorithms() else str


@cache
def lexicon_of(language: str | None) -> Lexicon:
    return Lexicon(language_code(language) or "")
