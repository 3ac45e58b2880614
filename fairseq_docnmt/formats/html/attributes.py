"""The attributes that a reader sees or hears, and those that name a language."""

import html
import re
from collections.abc import Callable, Mapping

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.html.kept import report_prose
from fairseq_docnmt.formats.html.templates import Templates
from fairseq_docnmt.formats.html.text import TextRun
from fairseq_docnmt.formats.html.tokens import Token, Value, values_in
from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.passage import Expand, Passage

SEEN_ON_ANY_ELEMENT = re.compile(
    r"alt|title|placeholder|aria-(?:(?:braille)?(?:label|roledescription)|description|placeholder|valuetext)"
    r"|data-(?:bs-title|bs-content|original-title|tooltip|confirm|placeholder)|mattooltip"
)
_ON_SOME_ELEMENTS = {"label": ("optgroup", "option", "track"), "abbr": ("th",), "summary": ("table",)}
_BUTTONS = ("button", "reset", "submit")
_METADATA = re.compile(
    r"(?:(?:og|twitter):|dc\.|dcterms\.)?(?:title|description)|keywords|abstract|headline|(?:og|twitter):image:alt"
    r"|twitter:label\d"
)
_NEVER_PROSE = re.compile(r"class|style|d|name|value|content|on\w+|[^a-z].*|(?:v|x|ng|hx)-.*")
"""Where the value of any other attribute reads like a sentence, the reviewer is told that it stays."""


def language_of(attributes: Mapping[str, str | None]) -> str | None:
    """Return the language that a tag states, or None if it has its parent's."""
    for name in ("xml:lang", "lang"):
        if name in attributes:
            return attributes[name] or ""
    return None


class Attributes:
    """Adds the passages and edits of a file's tags."""

    def __init__(self, file: EditedText, templates: Templates, masked: str, escape: Callable[[str], str]) -> None:
        self.file, self.templates, self.masked, self.escape = file, templates, masked, escape

    def translate(self, tag: Token) -> None:
        for value in values_in(self.masked, tag):
            if _is_read(value.name, tag):
                self._add(value)
            elif value.name == "content" and _name_of_metadata(tag) == "content-language":
                self._check_languages(value)
                self._rename_language(value, self.file.target_tag)
            elif value.name == "content" and _name_of_metadata(tag) == "og:locale":
                self._rename_language(value, self.file.target_tag.replace("-", "_"))
            elif not _NEVER_PROSE.fullmatch(value.name):
                text = html.unescape(self.masked[value.start : value.end])
                report_prose(self.file, value.start, text, f"the attribute {value.name}")

    def rename_language(self, tag: Token) -> None:
        """Give the target language to an element whose content is translated, if it states the source's."""
        for value in values_in(self.masked, tag):
            if value.name in ("lang", "xml:lang"):
                self._rename_language(value, self.file.target_tag)

    def _check_languages(self, value: Value) -> None:
        languages = self.masked[value.start : value.end].split(",")
        if all(map(self.file.is_other_language, languages)):
            self.file.require_source_language(languages[0], value.start)

    def _rename_language(self, value: Value, new: str) -> None:
        stated = self.masked[value.start : value.end]
        is_fixed = not self.templates.between(value.start, value.end)
        if is_fixed and language_code(stated) and not self.file.is_other_language(stated):
            self.file.edit(value.start, value.end, new)

    def _add(self, value: Value) -> None:
        written, quote = self.file.text[value.start : value.end], value.quote or '"'
        if not value.quote and (written.startswith("{") or self.templates.between(value.start, value.end)):
            return  # It is an expression.

        def escape(text: str) -> str:
            # A bar would end a cell of a Markdown table.
            return self.escape(text).replace(quote, html.escape(quote)).replace("|", "&#124;")

        def write_in_quotes(passage: Passage, expand: Expand) -> str:
            return quote + run.write_html(passage, expand) + quote

        run = TextRun(self.file, self.templates, escape)
        run.html_text(written, value.start)
        run.end(None if value.quote else write_in_quotes)


def _is_read(name: str, tag: Token) -> bool:
    if name == "value":
        return tag.name == "input" and (tag.attributes.get("type") or "").lower() in _BUTTONS
    if name == "content":
        return bool(_METADATA.fullmatch(_name_of_metadata(tag)))
    if name == "title" and tag.name in ("style", "script"):
        return False  # It names a set of styles.
    is_components_label = name == "label" and "-" in tag.name
    return (
        bool(SEEN_ON_ANY_ELEMENT.fullmatch(name)) or tag.name in _ON_SOME_ELEMENTS.get(name, ()) or is_components_label
    )


def _name_of_metadata(tag: Token) -> str:
    names = map(tag.attributes.get, ("name", "property", "itemprop", "http-equiv"))
    return next(filter(None, names), "").lower() if tag.name == "meta" else ""
