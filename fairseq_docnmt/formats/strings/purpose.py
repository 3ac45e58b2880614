"""Telling a file of strings from configuration and data, which have the same endings."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import PurePath

from fairseq_docnmt.formats.strings.locales import is_locale, locale_roots, stated_locales
from fairseq_docnmt.formats.strings.prose import is_prose
from fairseq_docnmt.formats.strings.records import holds_records, messages_among
from fairseq_docnmt.formats.strings.values import Value

_CONFIGURATION_NAME = re.compile(
    r"(?i)(\..*|package|composer|bower|deno|manifest|(.*[._-])?lock|npm-shrinkwrap|[tj]sconfig(\..*)?|mkdocs([._-].*)?"
    r"|_config([._-].*)?|.*\.(config|schema)|(docker-)?compose(\..*)?|pubspec|chart|openapi|swagger|dependabot|codecov"
    r"|renovate|vercel|netlify|l10n|crowdin|i18n-tasks)\.(json|ya?ml)"
)
_CONFIGURATION_KEYS = [
    *({key} for key in ("compilerOptions", "lockfileVersion", "devDependencies", "manifest_version", "nbformat")),
    *({"markdown_extensions"}, {"openapi", "info"}, {"swagger", "info"}, {"apiVersion", "metadata"}),
    *({"on", "jobs"}, {"$schema", "properties"}),
]
_HOME_OF_STRINGS = re.compile(r"(?i)_?(locales?|i18n|l10n|intl|langs?|languages|translations?|messages|strings|nls)")
_HOMES_OF_DATA = ("_data", "config", "fixtures")
_SHARE_OF_PROSE = 0.7
_SHARE_OF_OTHER_TYPES = 0.1
_COMMAND = re.compile(r"[a-z./].*(?: --?[a-z]| && |\w[./=]\w)|(?:npm|npx|yarn|pip|make|git|docker|python3?|echo) ")


class Purpose(Enum):
    STRINGS = auto()
    DATA = auto()
    """Nothing says what the file is for, and much of it is not prose."""
    CONFIGURATION = auto()


def has_path_of_strings(name: str) -> bool:
    """Whether a path is like `en.json`, `messages.en.yml`, `locales/en/common.json` or `app.arb`."""
    path = PurePath(name)
    folders, words = path.parts[-4:-1], path.name.split(".")[:-1]
    if path.suffix.lower() == ".arb" or (len(words) == 1 and is_locale(words[0])):
        return True
    if any(map(is_locale, folders)) and any(map(_HOME_OF_STRINGS.fullmatch, folders)):
        return True
    is_named_for_locale = any(is_locale(re.sub(r"^[a-z]{3,}[_-]", "", word)) for word in words)
    return is_named_for_locale and any(map(_HOME_OF_STRINGS.fullmatch, [*folders[-1:], *words]))


def has_path_of_configuration(name: str) -> bool:
    path = PurePath(name)
    return bool(_CONFIGURATION_NAME.fullmatch(path.name)) or ".github" in path.parts[-3:-1]


def is_sidebar_category(name: str) -> bool:
    """Docusaurus keeps a folder's label among its settings, and shows it beside the folder's pages."""
    return PurePath(name).stem == "_category_"


def purpose_of(values: Sequence[Value], name: str) -> Purpose:
    scalars = [value for value in values if not value.is_key]
    labels = {value.name for value in scalars if len(value.keys) == 1 and value.spell and is_prose(value.text)}
    settings = {value.text for value in values if value.is_key} - labels
    if any(keys <= settings for keys in _CONFIGURATION_KEYS) or _is_compiled(scalars):
        return Purpose.CONFIGURATION
    if is_sidebar_category(name):
        return Purpose.DATA
    if has_path_of_configuration(name):
        # `locales/en/compose.json` holds the strings of a page of that name.
        return Purpose.STRINGS if has_path_of_strings(name) and _is_mostly_prose(scalars) else Purpose.CONFIGURATION
    states_locale = any(value.name == "@@locale" for value in stated_locales(values))
    if has_path_of_strings(name) or states_locale or locale_roots(values, name):
        return Purpose.STRINGS
    if PurePath(name).parent.name in _HOMES_OF_DATA:
        return Purpose.DATA
    is_table = any(isinstance(key, int) for value in scalars for key in value.keys[:-1][:2])
    if holds_records(scalars) and not (is_table and any(value.name == "message" for value in scalars)):
        return Purpose.STRINGS
    return Purpose.STRINGS if not is_table and _is_mostly_prose(messages_among(scalars)) else Purpose.DATA


def _is_mostly_prose(values: Sequence[Value]) -> bool:
    filled = [value for value in values if value.text.strip()]
    prose = [value.text for value in filled if value.spell and is_prose(value.text, value.name)]
    prose = [text for text in prose if not _COMMAND.match(text)]
    # Settings are words too, such as `dark` or `production`, but seldom phrases or in capitals.
    phrases = sum(" " in text or not text.islower() for text in prose)
    other_types = sum(value.spell is None for value in filled)
    is_prose_enough = len(prose) >= _SHARE_OF_PROSE * len(filled) and 2 * phrases >= len(prose)
    return is_prose_enough and other_types <= _SHARE_OF_OTHER_TYPES * len(filled)


def _is_compiled(values: Sequence[Value]) -> bool:
    """FormatJS can compile messages to lists of numbered parts, in which words and names look alike."""
    is_in_parts = all(len(value.keys) > 2 and isinstance(value.keys[1], int) for value in values)
    return is_in_parts and any(value.keys[2:] == ("type",) and value.text == "0" for value in values)
