"""The places where a file of strings names its own language."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.other_language import is_in_other_language
from fairseq_docnmt.formats.strings.values import Value
from fairseq_docnmt.formats.strings.yaml_writing import inline_scalar
from fairseq_docnmt.text.language_names import is_known_language, same_tag

_LOCALE = re.compile(r"([a-z]{2})(?:[-_](?:[A-Z][a-z]{3}|[A-Za-z]{2}|\d{3})){0,2}")
_ALSO_WORDS = {"am", "an", "as", "be", "hi", "hr", "id", "is", "my", "no", "or", "os", "so", "to", "ts"}
_SAMPLED_MESSAGES = _SAMPLED_CHARACTERS = 200
_LOCALE_KEYS = {("@@locale",), ("locale",), ("@metadata", "locale")}


def is_locale(text: str) -> bool:
    tag = _LOCALE.fullmatch(text)
    return tag is not None and is_known_language(tag[1])


def locale_roots(values: Sequence[Value], name: str) -> list[Value]:
    """Return the keys at the top, if each is a locale with its strings under it, as in Rails."""
    roots = [value for value in values if value.is_key]
    if any(len(value.keys) == 1 and not value.is_key and value.text for value in values):
        return []
    if not all(is_locale(root.text) for root in roots):
        return []
    words_of_name = re.split(r"[._-]", PurePath(name).name)
    return roots if any(root.text not in _ALSO_WORDS or root.text in words_of_name for root in roots) else []


def stated_locales(values: Sequence[Value]) -> list[Value]:
    """Return the values that name the file's language, such as ARB's `@@locale`."""
    return [value for value in values if value.keys in _LOCALE_KEYS and not value.is_key and is_locale(value.text)]


def refuse_other_locale_in_path(file: EditedText, messages: Sequence[Value]) -> None:
    """Refuse `de.json` or `de/common.json`, if its words bear its name out."""
    path = PurePath(file.name)
    sample = " ".join(value.text[:_SAMPLED_CHARACTERS] for value in messages[:_SAMPLED_MESSAGES])
    sample = re.sub(r"\{[^{}]*\}|<[^<>]*>", " ", sample)
    for word in (*path.name.split(".")[:-1], path.parent.name):
        if is_locale(word) and is_in_other_language(sample, word, file.languages[0]):
            file.require_source_language(word, messages[0].start)


def rename_locales(file: EditedText, values: Sequence[Value]) -> list[Value]:
    """Give the file its new language, and return the scalars that are in the source language."""
    scalars = [value for value in values if not value.is_key]
    roots = locale_roots(values, file.name)
    named = roots or stated_locales(values)
    if not named:
        return scalars
    own = [value for value in named if not file.is_other_language(value.text)]
    if not own:
        file.require_source_language(named[0].text, named[0].start)
    for root in roots:
        if root not in own and same_tag(root.text, file.target_tag):
            raise file.error(root.start, f"the file has {root.text} already. Give {own[0].text} a file of its own.")
    # Of `en` and `en-GB`, only the first is translated, since two keys cannot have one name.
    own = [value for value in own if value.text == own[0].text]
    for value in own:
        has_underscores = "_" in value.text or value.name == "@@locale"
        tag = file.target_tag.replace("-", "_") if has_underscores else file.target_tag
        file.edit(value.start, value.end, value.spell(tag) if value.spell else inline_scalar("", False, tag))
    return [value for value in scalars if not roots or value.keys[:1] == own[0].keys]
