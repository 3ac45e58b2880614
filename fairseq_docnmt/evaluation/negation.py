"""Whether a translation has gained or lost a negation, as far as the commonest words for one show.

The words of several languages stand together. So this is a reason for a second look, and never a finding.
"""

import re

_PLAIN = r"not|cannot|never|\w+n ?['’]t|pas|jamais|nicht|nie|niet|nunca|não|inte|ikke|nem|не"
_OTHER = (
    r"no|nor|neither|nothing|nobody|without|unless|non|ne|n(?=['’])|ni|sans|aucune?|rien|kein\w*|nichts|ohne|geen|zonder"
    r"|sin|sem|senza|нет|без"
)
_SURE, _POSSIBLE = (re.compile(rf"\b(?:{words})\b|[不没]", re.IGNORECASE) for words in (_PLAIN, f"{_PLAIN}|{_OTHER}"))


def changes_negation(source: str, translation: str) -> bool:
    """Whether one side has more sure negations than the other has possible ones."""
    sides = (source, translation), (translation, source)
    return any(len(_SURE.findall(one)) > len(_POSSIBLE.findall(other)) for one, other in sides)
