"""Which values of a file of strings are messages, and which are notes about them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from babel import Locale, UnknownLocaleError

from fairseq_docnmt.formats.strings.values import Value

PLURAL_FORMS = ("zero", "one", "two", "few", "many", "other")
_MESSAGE_FIELDS = {"message", "defaultMessage", "messageformat", "string", "translation"}
_NOTE_FIELDS = {
    *("description", "placeholders", "meaning", "context", "comment", "notes", "developer_comment", "character_limit"),
    *("id", "hash", "file", "start", "end", "line", "col", "leftDelim", "rightDelim", "ignoreUnused"),
}
_NOTE_KEY = re.compile(r"@@.*|//.*|_+comments?\d*_*|_.*\.comment|\$(schema|comment)")
_NUMBERS_TRIED = 200
_TOOL_SETTINGS = ("smartling", "$schema")
_RAILS_SETTINGS = (("date", "order"), ("i18n", "plural"), ("i18n", "transliterate"))


def holds_records(values: Sequence[Value]) -> bool:
    """Whether each message is an object with notes, as for Chrome, FormatJS, Docusaurus and Hugo."""
    fields = defaultdict(set)
    has_bare_strings = False
    for value in values:
        if value.is_key or value.keys[0] in _TOOL_SETTINGS or _is_note(value):
            continue
        if len(value.keys) == 1:
            has_bare_strings = True
        else:
            fields[value.keys[0]].add(value.keys[1])
    # Hugo mixes records with bare strings. Elsewhere, `message` beside `description` is then two strings.
    wanted = set(PLURAL_FORMS) if has_bare_strings else {*PLURAL_FORMS, *_MESSAGE_FIELDS}
    return bool(fields) and all(own & wanted and own <= wanted | _NOTE_FIELDS for own in fields.values())


def messages_among(values: Sequence[Value]) -> list[Value]:
    """Return the values that the program shows, without notes for translators and settings for tools."""
    shown = [value for value in values if not _is_note(value) and value.keys[1:3] not in _RAILS_SETTINGS]
    if not holds_records(values):
        return shown
    return [value for value in shown if value.keys[0] not in _TOOL_SETTINGS and not _is_note_field(value)]


def missing_plural_forms(messages: Sequence[Value], language: str) -> dict[Value, list[str]]:
    """Return the `other` of each plural that lacks forms which this language needs for whole numbers."""
    try:
        form_of = Locale.parse(language, sep="-").plural_form
    except (UnknownLocaleError, ValueError):
        return {}
    needed = {form_of(number) for number in range(_NUMBERS_TRIED)}
    plurals: dict[tuple[str | int, ...], dict[str, Value]] = defaultdict(dict)
    for value in messages:
        stem, _, form = value.name.rpartition("_")
        if form in PLURAL_FORMS and not stem.endswith("ordinal"):
            plurals[(*value.keys[:-1], stem)][form] = value
    lacking = [forms for forms in plurals.values() if {"one", "other"} <= forms.keys() and needed - forms.keys()]
    return {forms["other"]: sorted(needed - forms.keys(), key=PLURAL_FORMS.index) for forms in lacking}


def _is_note_field(value: Value) -> bool:
    return len(value.keys) > 1 and value.keys[1] in _NOTE_FIELDS


def _is_note(value: Value) -> bool:
    """ARB and MediaWiki keep their notes in objects whose keys start with `@`."""
    is_in_note = len(value.keys) > 1 and str(value.keys[0]).startswith("@")
    return is_in_note or any(isinstance(key, str) and _NOTE_KEY.fullmatch(key) for key in value.keys)
