"""Which English-French pairs translate "it" or "they" by a pronoun that shows a gender. By pattern, not by alignment."""

import re

_FORMS = {"it": ("il", "elle"), "they": ("ils", "elles")}
_PERSON = re.compile(r"\b(he|him|his|she|her)\b")
_IMPERSONAL = re.compile(
    r"\bil (n'|ne |me |te |nous |vous |lui )*(y |fau|fall|s'agi|sembl|para[iî]|suffi|est (\w+ )?(de|d'|que|qu'))"
)


def french_pronouns(english, french):
    """The forms in `french` that may stand for a pronoun of `english`."""
    english, french = english.lower(), _IMPERSONAL.sub(" ", french.lower().replace("’", "'"))
    forms = [form for word in _FORMS if re.search(rf"\b{word}\b", english) for form in _FORMS[word]]
    forms = [form for form in forms if form.endswith("s") or not _PERSON.search(english)]
    return {form for form in forms if re.search(rf"\b{form}\b", french)}
