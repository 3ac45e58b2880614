"""The proofing language and the direction of text."""

import re

import langcodes
from babel import Locale, UnknownLocaleError

from fairseq_docnmt.formats.word.part import Part
from fairseq_docnmt.formats.word.styles import Style
from fairseq_docnmt.text.language_names import language_code, standard_tag

_RUN_PROPERTIES = (
    "rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof snapToGrid vanish "
    "webHidden color spacing w kern position sz szCs highlight u effect bdr shd fitText vertAlign rtl cs em lang"
)
_ORDER = {name: place for place, name in enumerate(_RUN_PROPERTIES.split())}
"""The schema's order, which Word insists on. What it does not list comes last."""
_FOR_COMPLEX_SCRIPTS = {"b": "bCs", "i": "iCs", "sz": "szCs"}
_EAST_ASIAN = ("zh", "ja", "ko")


class Proofing:
    """Marks text as being in one language, so that Word checks, hyphenates and lays it out rightly."""

    def __init__(self, language: str) -> None:
        self.tag, self.is_right_to_left = _with_country(standard_tag(language)), is_right_to_left(language)
        is_east_asian = language_code(language) in _EAST_ASIAN
        self._attribute = "bidi" if self.is_right_to_left else "eastAsia" if is_east_asian else "val"

    def properties(self, part: Part, style: Style) -> bytes:
        """Spell a run's properties for text in this language."""
        properties = {name: xml for name, xml in style.properties if name not in ("rtl", "cs")}
        properties["lang"] = part.new_element("lang", {self._attribute: self.tag})
        if self.is_right_to_left:
            properties["rtl"] = part.new_element("rtl", {})
            for name, twin in _FOR_COMPLEX_SCRIPTS.items():
                if name in properties:
                    properties[twin] = re.sub(rf"([<:/]){name}\b".encode(), rf"\1{twin}".encode(), properties[name])
        ordered = sorted(properties, key=lambda name: _ORDER.get(name, len(_ORDER)))
        inside = b"".join(properties[name] for name in ordered)
        return f"<{part.prefix}rPr>".encode() + inside + f"</{part.prefix}rPr>".encode()


def is_right_to_left(language: str) -> bool:
    try:
        return Locale.parse(standard_tag(language), sep="-").text_direction == "rtl"
    except (UnknownLocaleError, ValueError):
        return False


def _with_country(tag: str) -> str:
    """Word knows `fr-FR`, but not `fr`."""
    if not langcodes.tag_is_valid(tag):
        return re.sub(r"[^\w-]", "", tag)
    stated = langcodes.Language.get(tag)
    country = stated.maximize().territory
    script = None if stated.language == "zh" else stated.script
    return langcodes.Language.make(stated.language, script=script, territory=country).to_tag()
