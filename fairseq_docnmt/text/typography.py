"""One apostrophe, and one spacing before ! ? : and ;, for a whole text. A model mixes those of its training texts."""

from collections import Counter
from collections.abc import Iterable

import langcodes
import regex

from fairseq_docnmt.text.language_names import language_code, standard_tag
from fairseq_docnmt.text.passage import MARKS

_SIGNS = "!?:;"
_APOSTROPHE = regex.compile(rf"(?<=\p{{L}})['’](?=[\p{{L}}{MARKS}])")
_SPACING = regex.compile(
    rf"""(?<=[\w{MARKS}%°€$)\]»”"'’.…])(?P<space>[ \u00a0\u202f]?)(?P<signs>[!?]+|[:;])(?=$|\s|[»”"]|[)\]](?<![:;].))"""
)
"""A sign that ends a clause, and not that of a time, an address, code or a smiley."""
_GOES_ON, _REST_OF_A_NAME = regex.compile(r"\s+\p{Ll}"), regex.compile(r" \p{Lu}\w+(?![\w!])")
_ONLY_THE_COLON = ("CA", "CH")
"""The French of these countries puts no full space before the other signs."""


class Typography:
    """A text's convention: that of the translations it already holds, or else the language's and the model's."""

    def __init__(self, language: str, existing: Iterable[str] = ()) -> None:
        self._apostrophe = ""
        self._spaces = _usual_spaces(language)
        texts = list(existing)
        self.learn_apostrophe(texts)
        seen = [(found["signs"][0], found["space"]) for text in texts for found in _SPACING.finditer(text)]
        for sign in _SIGNS:
            own = Counter(space for other, space in seen if other == sign)
            # A sign that they never use follows the signs that the language spaces alike.
            alike = Counter(space for other, space in seen if _usual_spaces(language)[other] == self._spaces[sign])
            if seen_spaces := own or alike:
                self._spaces[sign] = seen_spaces.most_common(1)[0][0]

    def learn_apostrophe(self, texts: Iterable[str]) -> None:
        """Take the commoner apostrophe of the first texts that have any. It then stays, since they are written."""
        if not self._apostrophe:
            counts = Counter(found for text in texts for found in _APOSTROPHE.findall(text))
            self._apostrophe = max(sorted(counts), key=counts.__getitem__, default="")

    def applied(self, translation: str, source: str) -> str:
        def spaced(found: "regex.Match[str]") -> str:
            signs, word = found["signs"], translation[: found.start()].rpartition(" ")[2]
            name = _REST_OF_A_NAME.match(translation, found.end())
            is_named = name and signs == "!" and f"{word}!{name[0]}" in source  # As in `Yahoo! Mail`.
            is_meant = found["space"] and signs in "!?" and _GOES_ON.match(translation, found.end())  # `Type ? for`
            return found[0] if is_named or (is_meant and f" {signs} " in source) else self._spaces[signs[0]] + signs

        translation = _SPACING.sub(spaced, translation)
        return _APOSTROPHE.sub(self._apostrophe, translation) if self._apostrophe else translation


def _usual_spaces(language: str) -> dict[str, str]:
    spaced = ""
    if language_code(language) == "fr":
        spaced = ":" if langcodes.get(standard_tag(language)).territory in _ONLY_THE_COLON else _SIGNS
    return {sign: " " * (sign in spaced) for sign in _SIGNS}
