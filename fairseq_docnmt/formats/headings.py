"""What a cell of a table's header says of its column."""

import re
from typing import NamedTuple

from fairseq_docnmt.formats.format import HYPOTHESIS, REFERENCE, SOURCE
from fairseq_docnmt.text.language_names import is_known_language, language_code, named_language

_ROLES = {
    **dict.fromkeys(("source", "src", "original", "msgid"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "translation", "translated", "reference", "ref", "msgstr"), REFERENCE),
    **dict.fromkeys(("hypothesis", "hyp", "output", "prediction", "machine"), HYPOTHESIS),
}
_FILLERS = {"text", "sentence", "segment", "string", "term", "language", "lang"}
_DOCUMENT = re.compile(r"doc(ument)?[ _-]?(id|name)?", re.IGNORECASE)
_TAG = re.compile(r"[a-z]{2,3}(?:[-_](?:[a-z]{2}|han[st]|latn|cyrl|\d{3}))*", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_LONGEST = 60


class Heading(NamedTuple):
    text: str
    role: str | None
    language: str | None


def headings_of(cells: list[str]) -> dict[int, Heading]:
    """Return each column's heading, if the row is a header. A header must tell at least two columns of text apart."""
    found = {column: heading for column, cell in enumerate(cells) if (heading := _heading(cell))}
    if len(found) < 2:  # Otherwise `id` is a column of keys.
        found |= {column: Heading(cell, None, "id") for column, cell in enumerate(cells) if cell.lower() == "id"}
        found = dict(sorted(found.items())) if sum(map(bool, cells)) == 2 else {}
    # A word such as "to" is the code of some language, so a rare one needs a common one, or a role, beside it.
    is_sure = any(heading.role or is_known_language(heading.language or "") for heading in found.values())
    return found if is_sure and len({heading[1:] for heading in found.values()}) > 1 else {}


def document_column(cells: list[str]) -> int | None:
    return next((column for column, cell in enumerate(cells) if _DOCUMENT.fullmatch(cell)), None)


def _heading(cell: str) -> Heading | None:
    """Read a cell such as `fr`, `French (Canada)`, `Français`, `source_text` or `Target (pt-BR)`."""
    if not cell or len(cell) > _LONGEST or cell[-1] in ".!?":
        return None
    outside = _IN_BRACKETS.sub(" ", cell).strip()
    spaced = re.sub(r"_(?![A-Z]{2}\b)", " ", outside)
    words = [outside] if _TAG.fullmatch(outside) else re.findall(r"\w+(?:-\w+)*", spaced)
    words = [word for word in words if word.lower() not in _FILLERS and not word.isdigit()]
    roles = [_ROLES[word.lower()] for word in words if word.lower() in _ROLES]
    rest = " ".join(word for word in words if word.lower() not in _ROLES)
    language = _language(rest)
    if (rest and not language) or not (roles or language):
        return None
    for inside in filter(None, map(_language, _IN_BRACKETS.findall(cell))):
        language = inside if language is None or language_code(inside) == language_code(language) else language
    return Heading(cell, roles[0] if roles else None, language)


def _language(text: str) -> str | None:
    text = text.strip()
    if text.lower() == "id":
        return None
    return named_language(text) if text else None
