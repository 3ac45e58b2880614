"""The small word before a glossary's noun, which a model gets wrong when it copies the noun from its source."""

import re
from typing import NamedTuple

from fairseq_docnmt.markup.alignment import mark_names
from fairseq_docnmt.markup.glossary import Occurrence
from fairseq_docnmt.markup.phrases import Phrase
from fairseq_docnmt.text.words import Span, word_spans
from fairseq_docnmt.translation.attempts import Candidate
from fairseq_docnmt.translation.handling import Handling

_LINKS = {
    "fr": ("de ", "d'", "du ", "de la ", "de l'", "des "),
    "es": ("de ", "del ", "de la ", "de los ", "de las "),
    "pt": ("de ", "do ", "da ", "dos ", "das "),
    "it": ("di ", "del ", "della ", "dell'", "dei ", "degli ", "delle "),
}
"""What stands between two nouns that English sets side by side."""
_GENDERS = {
    "fr": {"un": "une", "le": "la", "du": "de la", "au": "à la", "ce": "cette", "son": "sa", "mon": "ma"},
    "es": {"un": "una", "el": "la", "del": "de la", "al": "a la"},
    "pt": {"um": "uma", "do": "da", "no": "na", "este": "esta", "seu": "sua"},
}
"""Only the first pair is safe before a vowel. The model is asked about the first three."""
_BEFORE_A_VOWEL = {
    "fr": {"le": "l'", "la": "l'", "de": "d'", "du": "de l'", "au": "à l'", "ce": "cet ", "sa": "son ", "ma": "mon "}
    | {"nouveau": "nouvel ", "beau": "bel ", "vieux": "vieil "}
}
_VOWELS = "aâeéèêiîoôuœ"
_SHORTEST_NOUN = 5
_MOST_FOR_A_LINK, _SURE_GENDER = 2.0, 2.0
"""In nats. A link that costs so little is missing, and a gender that leads by so much is the noun's."""


class Joint(NamedTuple):
    """The words that should stand between a place in the translation and the term."""

    start: int
    words: str


def better_joint(draft: Candidate, term: Occurrence, target: Phrase, place: Span, handling: Handling) -> Joint | None:
    before = draft.text[: place[0]]
    earlier = word_spans(before)
    if not (handling.word_scorer and target.verb is None and earlier and before[earlier[-1][1] :] == " "):
        return None
    start, word = earlier[-1][0], before[earlier[-1][0] : -1]
    softer = _BEFORE_A_VOWEL.get(target.lexicon.language, {}).get(word.lower())
    is_singular = draft.text[slice(*place)].lower() == target.text.lower()
    if softer and target.text[0].lower() in _VOWELS and (is_singular or word.lower() == "de"):
        return Joint(start, softer.capitalize() if word[0].isupper() else softer)
    joint = _other_gender(before, term, target, handling)
    return _link(draft, place, target, handling) if joint is None and len(word) >= _SHORTEST_NOUN else joint


def _link(draft: Candidate, place: Span, target: Phrase, handling: Handling) -> Joint | None:
    names, source = mark_names(draft.sentence.text), draft.sentence.text

    def cost(link: str) -> float:
        text = draft.text[: place[0]] + link + draft.text[slice(*place)]
        found = handling.scores([source.translate(names)], [text.translate(names)])
        return -found[0][0] if found else len(link) * _MOST_FOR_A_LINK

    link = min(_LINKS.get(target.lexicon.language, ()), key=cost, default="")
    return Joint(place[0], link) if link and cost(link) < cost("") + _MOST_FOR_A_LINK else None


def _other_gender(before: str, term: Occurrence, target: Phrase, handling: Handling) -> Joint | None:
    """A model knows a noun's gender best with no sentence in its way."""
    pairs = list(_GENDERS.get(target.lexicon.language, {}).items())
    pairs = pairs[:1] if target.text[0].lower() in f"{_VOWELS}hy" else pairs
    written = [(word, pair) for pair in pairs for word in pair if re.search(rf"\b{word} $", before.lower())]
    if not written:
        return None
    word, (masculine, feminine) = max(written, key=lambda each: len(each[0]))

    def log_prob(article: str) -> float:
        found = handling.scores([term.term.source.text], [article, f"{article} {target.text}"])
        return found[0][1] if found else 0.0

    lead = sum(log_prob(first) - log_prob(second) for first, second in pairs[:3]) / len(pairs[:3])
    right, start = masculine if lead > 0 else feminine, len(before) - len(word) - 1
    if abs(lead) < _SURE_GENDER or right == word:
        return None
    return Joint(start, f"{right.capitalize() if before[start].isupper() else right} ")
