"""The inline codes of TMX and XLIFF, spelled as the tags and placeholders that any text may hold."""

import re
from collections.abc import Mapping

from fairseq_docnmt.formats.xml_reading import is_a_break
from fairseq_docnmt.text.placeholders import BRACES, PRINTF, TEMPLATE

_SPELLS_ITSELF = re.compile(rf"{PRINTF}|{BRACES}|{TEMPLATE}|<img\b[^<>]*>")
_CODE = re.compile(r"\{\{#\w*\}\}")


def opening_tag(name: str) -> str:
    return f"<t{_plain(name)}>"


def closing_tag(name: str) -> str:
    return f"</t{_plain(name)}>"


def standalone_code(name: str, attributes: Mapping[str, str], content: str) -> str:
    """`content` is what the code stands for in the original file, if it says."""
    if _SPELLS_ITSELF.fullmatch(content):
        return content
    return "\n" if is_a_break(attributes, content) else f"{{{{#{_plain(name or content)}}}}}"


def is_standalone_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def _plain(name: str) -> str:
    return re.sub(r"\W", "", name)[:60]
