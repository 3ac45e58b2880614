"""Choosing among the texts of a file, by language and role."""

from collections.abc import Sequence
from dataclasses import replace

from fairseq_docnmt.corpus.texts import Text
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import tbx, tmx
from fairseq_docnmt.formats.format import HYPOTHESIS, REFERENCE, SOURCE, Part
from fairseq_docnmt.text.language_names import language_code, same_language, same_tag

ALL = "all"
_PREFERRED_ROLES = {
    SOURCE: (SOURCE, None, REFERENCE, HYPOTHESIS),
    REFERENCE: (REFERENCE, None, HYPOTHESIS, SOURCE),
    HYPOTHESIS: (HYPOTHESIS, None, REFERENCE, SOURCE),
}


def choose(texts: list[Text], role: str, language: str | None = None, names: Sequence[str] = ()) -> list[Text]:
    """A file's first text in this language and, as far as it has one, this role; or those of these `names`."""
    file, everything = texts[0], texts
    if language:
        same = [text for text in texts if same_language(text.part.language, language)]
        exact = [text for text in same if same_tag(text.part.language, language)]
        unnamed = [text for text in texts if language_code(text.part.language) is None]
        if not (same or unnamed):
            raise _other_languages(texts, language)
        texts = exact or same or unnamed
    elif file.format in (tmx.FORMAT, tbx.FORMAT) and role != SOURCE:  # Not another variety of the source's language.
        texts = [text for text in texts if text.language != file.language] or texts
    best_role = min((text.part.role for text in texts), key=_PREFERRED_ROLES[role].index)
    texts = [text for text in texts if text.part.role == best_role]
    if len({text.language for text in texts}) > 1:
        found = ", ".join(dict.fromkeys(str(text.language) for text in texts))
        raise UserError(f"{file} has text in {found}. Name the language that you want with -s or -t.")
    if file.format is tbx.FORMAT:  # Its entries differ in their regions, so the reader chooses within each.
        return [replace(texts[0], part=Part(best_role, language or texts[0].part.language))]
    if file.format is tmx.FORMAT and set(names) <= {ALL}:
        names_a_variety = language != language_code(language) and same_tag(texts[0].part.language, language)
        is_between_varieties = len({text.language for text in everything}) == 1
        if not (names_a_variety or is_between_varieties):
            return [replace(texts[0], part=tmx.every_variety(texts[0].part))]
    if ALL in names:
        return texts
    if not names or not any(text.part.name for text in texts):
        if file.format.is_from_translators and len({text.part.language for text in texts}) > 1:
            found = ", ".join(str(text.part.language) for text in texts)
            raise UserError(f"{file} has text in {found}. Name the one that you want with -s or -t.")
        return texts[:1]
    by_name = {text.part.name: text for text in texts}
    if missing := [name for name in names if name not in by_name]:
        raise UserError(f"{file} has no {role} called {missing[0]}; it has {', '.join(map(str, by_name))}.")
    return [by_name[name] for name in names]


def choose_pair(texts: list[Text], source: str, target: str, names: Sequence[str] = ()) -> list[Text]:
    """From one file, the source and then its references."""
    if len(texts) == 1:
        raise UserError(f"{texts[0]} holds one language. Give a prefix, a file with both, or a file for each.")
    (first,), others = choose(texts, SOURCE, source), choose(texts, REFERENCE, target, names)
    if first in others:
        raise _other_languages(texts, f"{source} and {target}")
    return [first, *others]


def _other_languages(texts: list[Text], wanted: str) -> UserError:
    found = ", ".join(dict.fromkeys(filter(None, (text.language for text in texts))))
    return UserError(f"{texts[0]} is marked as {found}, not {wanted}. Check the languages and their direction.")
