"""Regular plurals, as far as a glossary needs them."""

import re

_ENDINGS = {
    "en": [("[sxz]|[cs]h", r"\g<0>es"), ("(?<=[^aeiou])y", "ies"), ("", "s"), ("(?<=o)", "es"), ("is", "es")],
    "fr": [("(?<=[sxz])", ""), ("(?<=[ae]u)", "x"), ("al", "aux"), ("", "s"), ("(?<=ou)", "x"), ("ail", "aux")],
    "es": [("(?<=[aeiou])", "s"), ("z", "ces"), ("ón", "ones"), ("", "es")],
    "pt": [("ão", "ões"), ("(?<=[aeou])l", "is"), ("m", "ns"), ("(?<=[rsz])", "es"), ("", "s")],
    "it": [("(?<=[cg])a", "he"), ("io", "i"), ("a", "e"), ("[oe]", "i")],
    "de": [("(?<=e)", "n"), ("(?<=ung|eit|aft|ion)", "en"), ("(?<=er|el|en)", ""), ("", "e"), ("", "en"), ("", "er"), ("", "n"), ("", "s")],
    "nl": [("(?<=e)|(?<=er|el)", "s"), ("", "en"), ("", "s")],
    "ro": [("ă", "e"), ("e", "i"), ("", "i"), ("", "e"), ("", "uri")],
}  # fmt: skip
"""For each language, an ending and what replaces it. The first that fits is the usual one."""
_ENDINGS[""] = _ENDINGS["en"] + _ENDINGS["fr"]  # Scored files need not name their languages.
_OTHER_LANGUAGES = [("", ""), ("", "s")]
_HEAD_COMES_FIRST = ("fr", "es", "pt", "it", "ro")
_LINKING_WORDS = ("de", "du", "des", "à", "au", "aux", "en", "par", "pour", "sur", "sans", "del", "di", "da", "do", "con")  # fmt: skip
_SHORTEST = 3


def plurals_of(word: str, language: str) -> list[str]:
    if len(word) < _SHORTEST or not word.isalpha():
        return []
    changes = (re.subn(f"(?:{old})$", new, word, count=1) for old, new in _ENDINGS.get(language, _OTHER_LANGUAGES))
    return [changed for changed, count in changes if count]


def in_plural(term: str, language: str) -> str:
    """The last word changes or, in Romance languages, each word before a preposition. Acronyms and names stay."""
    words = term.split()
    places = range(len(words) - 1, len(words))
    if language in _HEAD_COMES_FIRST:
        links = (p for p, word in enumerate(words) if word in _LINKING_WORDS or word.startswith(("d'", "d’")))
        places = range(next(links, len(words)))
    for place in places:
        is_name = words[place].isupper() or (place > 0 and language != "de" and not words[place].islower())
        words[place] = words[place] if is_name else next(iter(plurals_of(words[place], language)), words[place])
    return " ".join(words)
