"""Findings about prose that a page holds where it cannot safely be translated."""

import re
import textwrap

import regex

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.html.templates import Kind, Templates

_PROSE = regex.compile(r"(?:^|>)\s*+(\p{Lu}\p{Ll}*+(?:[,'’]? ?\b\p{L}++){2,}+[^<>]*+)")
"""Three words or more, the first with a capital."""
_STRING = re.compile(r"""(?P<call>\b(?:_{1,2}|_e|\w*gettext|trans|translate)[\s(]+)?(?:"([^"\n]*)"|'([^'\n]*)')""")
_SHOWN = 50


def report_kept(file: EditedText, place: int, text: str, where: str) -> None:
    shown = textwrap.shorten(text[: 4 * _SHOWN], _SHOWN, placeholder="…")
    file.report(place, Finding("untranslated", f"`{shown}` is not translated, since it is in {where}"))


def report_prose(file: EditedText, place: int, text: str, where: str) -> None:
    if prose := _PROSE.search(text):
        report_kept(file, place, prose[1], where)


def report_strings(file: EditedText, templates: Templates) -> None:
    """Report the messages and sentences among the strings of template code."""
    for code in templates.codes:
        if code.kind is Kind.COMMENT:
            continue
        for string in _STRING.finditer(file.text, code.start, code.end):
            text = string[2] or string[3] or ""
            if string["call"] and text:
                report_kept(file, string.start(), text, "a call for a message; translate the site's catalogue")
            else:
                report_prose(file, string.start(), text, "template code")
