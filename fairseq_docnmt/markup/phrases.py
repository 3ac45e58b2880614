"""A term in one language, and the forms that it takes in a sentence."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice, product

import regex

from fairseq_docnmt.text.lexicon import Lexicon
from fairseq_docnmt.text.plurals import in_plural, plurals_of
from fairseq_docnmt.text.words import WORD, Span

_TOKEN = regex.compile(rf"{WORD.pattern}|\S")
_SAME_SIGNS = str.maketrans("’‘‐‑", "''--")
_REFLEXIVES = {
    "fr": ("se", "s'", "me", "m'", "te", "t'", "nous", "vous", "toi"),
    "de": ("sich", "mich", "dich", "uns", "euch", "mir", "dir"),
    "nl": ("zich", "me", "je", "ons", "u"),
    "ro": ("se", "mă", "te", "ne", "vă"),
}
"""The pronouns of a reflexive verb, which change with its subject. A glossary gives one of the first two."""
_INFINITIVE_MARKERS = {"en": "to ", "ro": "a ", "sv": "att ", "da": "at ", "nb": "å "}
_WIDEST_GAP = 2
"""So many words may stand inside a term, as in `ne met pas à jour`."""
_PRONOUN_REACH = 4
_MOST_SPELLINGS = 400
_SHORTEST_INFLECTED = 3


def tokens_of(text: str) -> tuple[list[str], list[Span]]:
    found = list(_TOKEN.finditer(text.translate(_SAME_SIGNS)))
    return [token[0] for token in found], [token.span() for token in found]


class Phrase:
    """A phrase matches whole words, in any of their forms. A word in lower case also matches with capitals."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon = text, lexicon
        self._bare = text.translate(_SAME_SIGNS)
        self.pronouns: Sequence[str] = ()
        if self._drop(_INFINITIVE_MARKERS.get(lexicon.language, "")):
            self.text = self._bare
        reflexives = _REFLEXIVES.get(lexicon.language, ())
        if any(self._drop(_spaced(pronoun)) for pronoun in reflexives[:2]):
            self.pronouns = reflexives
        self.words: list[str] = _TOKEN.findall(self._bare)

    @cached_property
    def verb(self) -> int | None:
        """The place of its verb, which is its first word or its last, if it has one."""
        last = len(self.words) - 1
        places = (0, last) if self.lexicon.language in ("de", "nl") else (0,)
        return next((place for place in places if self.lexicon.conjugates(self.words[place])), None)

    @cached_property
    def is_only_verb(self) -> bool:
        """An infinitive with a plural, such as `pouvoir`, is a noun too."""
        if self.verb is None:
            return False
        return self.forms[self.verb].isdisjoint(plurals_of(self.words[self.verb].lower(), self.lexicon.language)[:1])

    @property
    def is_no_verb(self) -> bool:
        """A form of a verb may be meant as either, and so may a new word that ends like one."""
        head, lexicon = self.words[0], self.lexicon
        may_be_one = lexicon.is_only_a_verb(head) if lexicon.knows(head) else lexicon.ends_like_a_verb(head)
        return lexicon.tells_verbs and self.verb is None and not may_be_one

    @cached_property
    def forms(self) -> list[frozenset[str]]:
        """Each word's forms, in lower case."""
        found = []
        for place, word in enumerate(self.words):
            is_fixed = self.verb not in (None, place) or (place != self.verb and len(word) < _SHORTEST_INFLECTED)
            if is_fixed:
                found.append(frozenset({word.lower()}))
            elif word == word.lower() or word.istitle():
                found.append(self.lexicon.forms(word))
            else:
                found.append(frozenset(map(str.lower, [word, *plurals_of(word, self.lexicon.language)])))
        return found

    @cached_property
    def plural(self) -> str:
        """Its plural if all of its words have one, and otherwise itself."""
        plural = in_plural(self.text, self.lexicon.language)
        return plural if self.verb is None and self.matches(tokens_of(plural)[0]) else self.text

    def matches(self, words: Sequence[str], any_case: bool = False) -> bool:
        if len(words) != len(self.words):
            return False
        return all(self._is_form(word, place, any_case) for place, word in enumerate(words))

    def places_in(self, words: Sequence[str], taken: Collection[int]) -> list[int]:
        """Return the places of its words among those that are not taken, allowing for others between them."""
        for first in range(len(words)):
            places: list[int] = []
            for own in range(len(self.words)):
                reach = range(places[-1] + 1, places[-1] + 2 + _WIDEST_GAP) if places else [first]
                fits = (at for at in reach if at < len(words) and at not in taken and self._is_form(words[at], own))
                if (place := next(fits, None)) is None:
                    break
                places.append(place)
            if len(places) == len(self.words) and self._has_pronoun(words, first):
                return places
        return []

    def spellings(self) -> Iterator[str]:
        """Yield the ways to write it, most of which are wrong for any one sentence. No form is made up."""
        parts, (_, spans) = [], tokens_of(self._bare)
        for word, forms, (start, _) in zip(self.words, self.forms, spans, strict=True):
            space = " " if self._bare[start - 1 : start] == " " else ""
            parts.append([space + _cased_like(word, form) for form in sorted(forms)])
        for pronoun in ("", *map(_spaced, self.pronouns)):
            yield from (pronoun + "".join(each) for each in islice(product(*parts), _MOST_SPELLINGS))

    def _drop(self, start: str) -> bool:
        """Take a word off the front, if a verb follows it."""
        rest = self._bare.removeprefix(start)
        if rest == self._bare or not rest or not self.lexicon.knows(rest.split()[0]):
            return False
        self._bare = rest
        return True

    def _is_form(self, word: str, place: int, any_case: bool = False) -> bool:
        form = word.lower()
        if form not in self.forms[place]:
            return False
        cased = _cased_like(self.words[place], form)
        return any_case or word in (cased, cased[0].upper() + cased[1:], cased.upper())

    def _has_pronoun(self, words: Sequence[str], place: int) -> bool:
        near = {word.lower() for word in words[max(0, place - _PRONOUN_REACH) : place + _PRONOUN_REACH]}
        return not self.pronouns or any(pronoun.rstrip("'") in near for pronoun in self.pronouns)


def _spaced(pronoun: str) -> str:
    return pronoun if pronoun.endswith("'") else f"{pronoun} "


def _cased_like(word: str, form: str) -> str:
    if form.startswith(word.lower()):
        return word + form[len(word) :]
    return form.capitalize() if word[0].isupper() else form
