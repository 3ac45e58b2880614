"""Spelling a translation in Markdown, so that none of its text becomes markup."""

import re
from collections import Counter

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.markdown_events import events_of
from fairseq_docnmt.text.passage import MARK, TEXT_OR_MARK, Expand, Passage

_SIGNS = re.compile(
    r"[\\`*\[\]~${]|(?<![^\W_])_|_(?![^\W_])|&(?=#|\w+;|\w*$)|!$|(?<!\S)#(?=#*\s*$)|:(?=//)|(?<=\bwww)\."
)
_AS_ENTITIES = {ord("<"): "&lt;", ord("|"): "&#124;"}
"""Some parsers find HTML or a table even behind a backslash."""
_BLOCK_START = re.compile(r"^\s*(?:\d{1,9}(?=[.)])|(?=[#>+=:-]))")
_LINE_START = re.compile(r"\n[ \t>]*$")


def write_markdown(passage: Passage, expand: Expand) -> str | Finding:
    """Spell the translation, and parse it again, since CommonMark's emphasis depends on the signs around it."""
    wanted = _markup_in(spelled(passage, passage.text, expand))
    for asterisks in (False, True):
        written = spelled(passage, passage.translation, expand, asterisks)
        if _markup_in(written) == wanted:
            return written
    message = "Markdown cannot put its emphasis on the translation, so the text is left as it was"
    return Finding("tags-do-not-fit", message)


def spelled(passage: Passage, text: str, expand: Expand, asterisks: bool = False) -> str:
    """Escape marked text. `asterisks` replace the underscores of emphasis, which do not work inside a word."""
    parts = ["\n"]
    for piece in TEXT_OR_MARK.findall(text):
        if MARK.match(piece):
            markup = expand(passage.marks[piece].markup)
            parts.append(markup.replace("_", "*") if asterisks and not markup.strip("_") else markup)
            continue
        escaped = _SIGNS.sub(r"\\\g<0>", re.sub(r"\s*\n\s*", " ", piece)).translate(_AS_ENTITIES)
        if _LINE_START.search(parts[-1]):
            escaped = _BLOCK_START.sub(r"\g<0>\\", escaped.lstrip(" "))
        would_make_a_link = parts[-1].endswith("]") and escaped.startswith(("(", ":"))
        parts.append(f"\\{escaped}" if would_make_a_link else escaped)
    return "".join(parts[1:])


def _markup_in(text: str) -> Counter[tuple[str, ...]]:
    """Count each piece of markup, with all that encloses it."""
    found, path = Counter[tuple[str, ...]](), list[str]()
    for event in events_of(text):
        if event.kind == "End":
            path.pop()
        elif event.kind != "Text":
            found[(*path, event.name or event.kind)] += 1
        if event.kind == "Start":
            path.append(event.name)
    return found
