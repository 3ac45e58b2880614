"""Findings about the prose inside a message's own tags and links, which are kept whole."""

import re

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.html.attributes import SEEN_ON_ANY_ELEMENT
from fairseq_docnmt.formats.strings.prose import is_prose
from fairseq_docnmt.text.passage import Passage

_ATTRIBUTE = re.compile(rf"""\s(?:{SEEN_ON_ANY_ELEMENT.pattern})\s*=\s*(["'])(?P<words>.*?)\1""", re.I | re.S)
_LINK_TITLE = re.compile(r"""\]\(\S+\s+(["'])(?P<words>.*?)\1\)""", re.S)


def with_tooltips_reported(protected: Passage, plain: Passage) -> Passage:
    """Look only at the marks that `protected` has gained, since a file's reader sees to the tags of its format."""
    findings = []
    for character, mark in protected.marks.items():
        if character in plain.marks or not mark.typed.startswith(("<", "]", "[", "![")):
            continue
        for found in (_ATTRIBUTE if mark.typed[0] == "<" else _LINK_TITLE).finditer(mark.typed):
            if is_prose(found["words"]):
                message = f"`{found['words']}` is not translated, since it is inside a tag or a link's target"
                findings.append(Finding("untranslated", message))
    return protected.with_findings(*findings) if findings else protected
