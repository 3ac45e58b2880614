"""JSON and YAML files, translated value by value. Keys, order, comments and layout stay."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.strings.json_values import json_values
from fairseq_docnmt.formats.strings.locales import refuse_other_locale_in_path, rename_locales
from fairseq_docnmt.formats.strings.prose import is_prose, is_sentence
from fairseq_docnmt.formats.strings.purpose import (
    Purpose,
    has_path_of_configuration,
    has_path_of_strings,
    is_sidebar_category,
    purpose_of,
)
from fairseq_docnmt.formats.strings.records import messages_among, missing_plural_forms
from fairseq_docnmt.formats.strings.values import Value, add_value
from fairseq_docnmt.formats.strings.yaml_values import yaml_values
from fairseq_docnmt.text.passage import Passage

_DESCRIPTIVE_KEY = re.compile(r"(?:site_|short_)?(?:title|description)|site_name|summary|subtitle|tagline|caption")
_LABEL_KEY = re.compile(r"label|text|message|heading|question|answer")
_KEYS_OF_DATA = {"example", "examples", "default", "enum", "const", "env", "with", "scripts", "variables"}
_BOOLEAN_WORDS = {"Yes", "No", "On", "Off"}


def is_configuration(content: bytes, name: str) -> bool:
    """Whether a JSON or YAML file looks like configuration or data, and not like a program's strings.

    `name` is its path, since folders such as `locales` count. A file that does not parse is taken for
    configuration, such as a template, unless its path says that it holds strings.
    """
    if is_sidebar_category(name):
        return False
    if has_path_of_configuration(name) and not has_path_of_strings(name):
        return True
    read = yaml_values if PurePath(name).suffix.lower() in YAML.endings else json_values
    try:
        file = EditedText(content, name, ("", ""))
        values = _with_keys(file, list(read(file, 0, len(file.text))))
    except UserError:
        return not has_path_of_strings(name)
    return purpose_of(values, name) is not Purpose.STRINGS


def parse_json(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages)
    _add_values(file, list(json_values(file, 0, len(file.text))))
    return file


def parse_yaml(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages)
    _add_values(file, list(yaml_values(file, 0, len(file.text))))
    return file


def _with_keys(file: EditedText, values: Sequence[Value]) -> list[Value]:
    for value in values:
        if not value.keys and value.text:
            raise file.error(value.start, "this is text without keys. Read it as lines with --plain.")
    return [value for value in values if value.keys]


def _add_values(file: EditedText, values: Sequence[Value]) -> None:
    values = _with_keys(file, values)
    purpose = purpose_of(values, file.name)
    if purpose is Purpose.STRINGS:
        _add_messages(file, messages_among(rename_locales(file, values)))
    else:
        _add_descriptions(file, [value for value in values if not value.is_key], purpose)


def _add_messages(file: EditedText, values: Sequence[Value]) -> None:
    refuse_other_locale_in_path(file, values)
    missing = missing_plural_forms(values, file.target_tag)
    for value in values:
        if value.spell and is_prose(value.text, value.name):
            passage = add_value(file, value)
            if value in missing:
                message = f"{file.target_tag} also needs the plural forms {', '.join(missing[value])}. Add their keys."
                file.findings[passage].append(Finding("missing-plural", message))
        elif value.text in _BOOLEAN_WORDS:
            _report(file, value, f"YAML reads {value.text} as a boolean, so it is kept. Put it in quotes.")


def _add_descriptions(file: EditedText, values: Sequence[Value], purpose: Purpose) -> None:
    """Translate only what no program can depend on, and report the other words."""
    kept = []
    for value in values:
        if not (value.spell and is_prose(value.text, value.name)):
            continue
        is_for_people = bool(_DESCRIPTIVE_KEY.fullmatch(value.name))
        if purpose is Purpose.DATA:
            is_label = bool(_LABEL_KEY.fullmatch(value.name)) and not value.text.islower()
            is_for_people = is_for_people or is_label or is_sentence(value.text)
        if is_for_people and _KEYS_OF_DATA.isdisjoint(value.keys):
            add_value(file, value)
        elif not value.text.islower() or " " in value.text:
            kept.append(value)
    if kept:
        problem = f"this looks like configuration or data, so {len(kept):,} of its values with words are kept"
        _report(file, kept[0], f"{problem}. If they are all text, name the file for its language, such as en.json.")


def _report(file: EditedText, value: Value, message: str) -> None:
    file.findings[Passage(file.line_at(value.start))] = [Finding("untranslated", message)]


JSON = Format(endings=(".json", ".arb"), parse=parse_json)
YAML = Format(endings=(".yml", ".yaml"), parse=parse_yaml)
