"""A page's front matter, in YAML, TOML or JSON. Its title and description are translated, and its language is set."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.html.kept import report_kept
from fairseq_docnmt.formats.strings.json_values import json_values
from fairseq_docnmt.formats.strings.prose import is_prose, is_sentence
from fairseq_docnmt.formats.strings.values import Value, add_value
from fairseq_docnmt.formats.strings.yaml_values import yaml_values
from fairseq_docnmt.formats.toml_values import toml_values
from fairseq_docnmt.text.language_names import language_code

_OPENING = re.compile(r"\s*?(---|\+\+\+)[ \t]*\r?\n")
_CLOSING = {"---": re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*\r?$\n?"), "+++": re.compile(r"(?m)^\+\+\+[ \t]*\r?$\n?")}
_STARTS_WITH_A_KEY = re.compile(
    r"""(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*(?:["']?[\w.$@-]+(?: [\w-]+){0,3}["']?[ \t]*[:=]|[\[{]|\Z)"""
)
_JSON_START = re.compile(r'\{\s*"')
_BARE_KEYS = re.compile(r"(?:[A-Za-z][\w-]*:[ \t].*\n(?:(?: {4}|\t).*\n)*)+(?=[ \t]*\r?\n)")
_KNOWN_BARE_KEY = re.compile(r"(?im)^title:")
_SEEN_KEYS = re.compile(
    r"(?i)title|description|subtitle|summary|excerpt|tagline|link_?title|(?:sidebar|pagination)_label|nav_title"
)
_KEYS_OF_OTHER_TITLES = ("parent", "grand_parent", "ancestor")
"""Just the Docs, a theme of Jekyll, places a page under another by that page's title."""
_LANGUAGE_KEYS = ("lang", "language", "locale")
_NOTES_FOR_AUTHORS = re.compile(r"(?i)comments?|notes?|todo|authors?|copyright|licen[cs]e")


class FrontMatter(NamedTuple):
    start: int
    end: int
    body_start: int
    read: Callable[[EditedText, int, int], Iterator[Value]]


def front_matter_of(text: str) -> FrontMatter | None:
    """Find the front matter. A rule at the top of a page looks alike, but no key follows it."""
    if opening := _OPENING.match(text):
        closing = _CLOSING[opening[1]].search(text, opening.end())
        if closing and _STARTS_WITH_A_KEY.match(text, opening.end(), closing.start()):
            read = yaml_values if opening[1] == "---" else toml_values
            return FrontMatter(opening.end(), closing.start(), closing.end(), read)
    elif _JSON_START.match(text):
        try:
            _, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return None
        return FrontMatter(0, end, end, json_values)
    elif (keys := _BARE_KEYS.match(text)) and _KNOWN_BARE_KEY.search(keys[0]):  # MkDocs needs no dashes.
        return FrontMatter(0, keys.end(), keys.end(), yaml_values)
    return None


def add_front_matter(file: EditedText, front_matter: FrontMatter) -> None:
    """Add the strings that a reader sees, and report any other prose."""
    try:
        values = list(front_matter.read(file, front_matter.start, front_matter.end))
    except UserError as error:
        reason = str(error).removeprefix(f"{file.name}, ").partition(". ")[0]
        file.report(front_matter.start, Finding("untranslated", f"the front matter is not translated ({reason})"))
        return
    for value in values:
        if value.is_key or not value.spell:
            continue
        names_a_page = len(value.keys) == 1 and value.name in _KEYS_OF_OTHER_TITLES and value.text[:1].isupper()
        if _SEEN_KEYS.fullmatch(value.name) or names_a_page:
            if is_prose(value.text):
                add_value(file, value)
        elif len(value.keys) == 1 and value.name in _LANGUAGE_KEYS:
            _set_language(file, value)
        elif is_sentence(value.text) and value.text.rstrip()[-1] in ".!?" and not _NOTES_FOR_AUTHORS.match(value.name):
            report_kept(file, value.start, value.text, f"`{value.name}` of the front matter, which a program may read")


def _set_language(file: EditedText, value: Value) -> None:
    """Only `lang` surely names the page's own language; `language` may name Python."""
    is_tag = re.fullmatch(r"[a-z]{2,3}(?:[-_][A-Za-z]{2,4})*", value.text) and language_code(value.text)
    if is_tag and value.name == "lang" and len(re.split("[-_]", value.text)[0]) == 2:
        file.require_source_language(value.text, value.start)
    if is_tag and value.spell and not file.is_other_language(value.text):
        file.edit(value.start, value.end, value.spell(file.target_tag))
