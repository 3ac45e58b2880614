"""Markdown pages through a translator that is a function."""

import re

from support.scripted import through

_VOWELS = {"a": "ạ", "e": "ḛ", "i": "ị", "o": "ọ", "u": "ụ"}


def dotted(text):
    """Changes nearly every word, and can be undone."""
    return text.translate(str.maketrans(_VOWELS))


def undotted(text):
    return text.translate({ord(new): old for old, new in _VOWELS.items()})


def translated(folder, text, script=dotted, name="page.md"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return through(path, script, guards=False)


def without_anchors(text):
    return re.sub(r'<a id="[^"]*"></a>', "", text)


def without_page_values(text):
    """Drop what a translation rightly changes beside a page's prose: its anchors, title, description and language."""
    return re.sub(r"(?m)^(title|description|lang): .*", r"\1:", without_anchors(text))
