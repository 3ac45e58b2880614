"""The look of a run of text: which runs look alike, and how a translated run is formatted."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_docnmt.formats.word.part import Part, value_of, values_of
from fairseq_docnmt.formats.xml_elements import Element

OFF = ("0", "false", "off", "none", "baseline", "auto")
_UNSEEN = {"lang", "noProof", "webHidden", "kern", "snapToGrid", "bCs", "iCs", "szCs", "cs", "rtl", "ligatures"}
_SLIGHT_SPACING = re.compile(r"-?1?\d")
"""Less than a point between letters. A document that was made from a PDF has another value every few letters."""
_CODE_STYLE = re.compile(r"(?i)(?:\b|inline|source|html)code|verbatim|preformatted|html (keyboard|typewriter)|.*Tok$")
_CODE_FONT = re.compile(r"(?i)courier|consolas|menlo|monaco|\bmono\b|lucida console|\bcode\b")
_SYMBOL_FONT = re.compile(r"(?i)symbol$|w(ing|eb)dings.*")
_SHOWN_ON_SPACES = {"u", "highlight", "shd", "strike", "dstrike", "bdr"}

Look = frozenset[tuple[str, tuple[tuple[str, str], ...]]]


@dataclass(frozen=True, eq=False)
class Style:
    """A run's properties."""

    written: bytes = b""
    properties: tuple[tuple[str, bytes], ...] = ()
    """Each by its name, as the file spells it."""
    look: Look = frozenset()
    """Those that a reader sees, with their values."""
    language: str = ""

    def value(self, name: str, key: str = "val") -> str:
        """Return a property's value, `on` if it has none, and nothing if it is absent or turned off."""
        for own, values in self.look:
            if own == name:
                value = dict(values).get(key, "on")
                return "" if value in OFF else value
        return ""

    @property
    def shows_on_spaces(self) -> bool:
        return any(map(self.value, _SHOWN_ON_SPACES))

    @property
    def has_code_font(self) -> bool:
        return bool(_CODE_FONT.search(self.value("rFonts", "ascii")))

    @property
    def has_symbol_font(self) -> bool:
        return bool(_SYMBOL_FONT.fullmatch(self.value("rFonts", "ascii")))


PLAIN = Style()


class RunStyles:
    """The styles of a part's runs. Runs whose properties are spelled alike share one."""

    def __init__(self, part: Part) -> None:
        self.part, self._by_spelling = part, dict[bytes, Style]()

    def of(self, properties: Element | None) -> Style:
        if properties is None:
            return PLAIN
        written = self.part.xml[self.part.whole(properties)]
        if written not in self._by_spelling:
            self._by_spelling[written] = _style(self.part, properties)
        return self._by_spelling[written]


def _style(part: Part, properties: Element) -> Style:
    written, look = [], set()
    for child in properties.children():
        written.append((part.tag(child), part.xml[part.whole(child)]))
        values = values_of(child)
        if child.name == "rFonts":
            values = {key: value for key, value in values.items() if key.startswith("ascii")}
        is_slight = child.name == "spacing" and _SLIGHT_SPACING.fullmatch(value_of(child))
        if child.name not in _UNSEEN and not is_slight and (values or child.name != "rFonts"):
            seen = [item for item in values.items() if item not in (("val", "1"), ("val", "true"), ("val", "on"))]
            look.add((child.name, tuple(sorted(seen))))
    return Style(part.xml[part.whole(properties)], tuple(written), frozenset(look), value_of(properties.child("lang")))


class NamedStyles(NamedTuple):
    """What the document's style sheet says that bears on translation."""

    for_code: frozenset[str]
    languages: dict[str, str]
    """By a style's id. The empty id has the document's own."""


def named_styles(part: Part | None) -> NamedStyles:
    if part is None:
        return NamedStyles(frozenset(), {})
    for_code, languages = set(), {}
    for style in part.root.children():
        identifier = value_of(style, "styleId")
        if _CODE_STYLE.search(value_of(style.child("name"))):
            for_code.add(identifier)
        language = next((value_of(each) for each in style.descendants() if each.name == "lang"), "")
        if language:
            is_usual = value_of(style, "type") == "paragraph" and value_of(style, "default") not in ("", *OFF)
            languages["" if is_usual else identifier] = language
    return NamedStyles(frozenset(for_code), languages)
