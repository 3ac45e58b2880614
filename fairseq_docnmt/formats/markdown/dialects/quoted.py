"""The quoted strings that a reader sees: a component's title, a shortcode's caption, a link's tooltip."""

import html
import re
from enum import Enum, auto
from typing import NamedTuple

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.html.kept import report_kept
from fairseq_docnmt.formats.markdown.dialects.prose import has_sentence, reads_as_prose
from fairseq_docnmt.formats.strings.prose import is_prose
from fairseq_docnmt.text.passage import Expand, Passage, PassageBuilder

_SEEN_NAMES = re.compile(
    r"(?:aria-|data-toc-)?label|alt|(?:sub|video)?title|caption|description|summary|placeholder|tooltip|[a-z]+(?:Label|Title)"
)
_NAMES_OF_ANY_TEXT = re.compile(r"header|heading|text|content|message|question|answer|[a-z]+Text")
"""These may hold a command as well as prose."""
STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAMED_STRING = re.compile(
    rf"""(?<![\w.:@-])(?P<name>[\w-]+)(?P<sign>\s*=\s*(?:\{{\s*)?|:\s*)(?P<string>{STRING})|(?<!\w)(?:{STRING}|`[^`]*`)""",
    re.DOTALL,
)
_SPELLED = re.compile(r"""(&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});|\\["'\\]|\r?\n[ \t>]*)""")
_LOOKALIKES = {'"': "”", "'": "’", "{": "(", "}": ")", "<": "‹", ">": "›", "\\": "/", "|": "¦", "`": "’"}
_LOOKALIKES |= {"[": "(", "]": ")", "*": "∗"}


class Escapes(Enum):
    ENTITIES = auto()
    BACKSLASHES = auto()
    NONE = auto()
    """No escape works in every reader, so a sign that would be syntax gives way to one that looks like it."""


class Quoted(NamedTuple):
    """The range of a string, with its quotes."""

    start: int
    end: int
    escapes: Escapes
    is_seen: bool = True
    """False for a sentence that a program may read, since no name says that a reader sees it."""


def seen_strings(text: str, start: int, end: int, escapes: Escapes) -> tuple[Quoted, ...]:
    """Return the strings in a tag that a reader sees, or may see. Those in a JSX expression are JavaScript."""
    strings = []
    for found in _NAMED_STRING.finditer(text, start, end):
        name = found["name"] or ""
        first, last = found.span("string" if name else 0)
        is_script = escapes is Escapes.ENTITIES and (found["sign"] or "").strip() != "="
        may_be_seen = _NAMES_OF_ANY_TEXT.fullmatch(name)
        is_seen = _SEEN_NAMES.fullmatch(name) or (may_be_seen and reads_as_prose(text, first + 1, last - 1))
        if is_seen or (text[first] != "`" and has_sentence(text, first, last)):
            strings.append(Quoted(first, last, Escapes.BACKSLASHES if is_script else escapes, bool(is_seen)))
    return tuple(strings)


def add_string(file: EditedText, string: Quoted) -> None:
    """Add a string as a passage, unless it is an address, a file's name or an identifier."""
    quote, source = file.text[string.start], file.text[string.start + 1 : string.end - 1]
    if not string.is_seen:
        report_kept(file, string.start, source, "an argument, which a program may read")
    if not (string.is_seen and is_prose(source)):
        return
    builder = PassageBuilder(file.line_at(string.start))
    for number, piece in enumerate(_SPELLED.split(source)):
        is_spelled = number % 2 == 1
        builder.add_text(_meaning(piece, string.escapes) if is_spelled else piece, piece)

    def write(passage: Passage, expand: Expand) -> str:
        return passage.write(passage.translation, lambda text: _escaped(text, quote, source, string.escapes), expand)

    file.add(builder.build(), string.start + 1, string.end - 1, write)


def _meaning(spelled: str, escapes: Escapes) -> str:
    if "\n" in spelled:
        return " "
    if spelled.startswith("\\"):
        return spelled[1]
    return html.unescape(spelled) if escapes is Escapes.ENTITIES else spelled


def _escaped(text: str, quote: str, source: str, escapes: Escapes) -> str:
    text = " ".join(text.split("\n"))
    if escapes is Escapes.ENTITIES:
        text = html.escape(text, quote=False).replace('"', "&quot;" if quote == '"' else '"')
        return re.sub(rf"[{quote}{{}}|\\`\[\]]", lambda sign: f"&#{ord(sign[0])};", text)
    if escapes is Escapes.BACKSLASHES:
        return re.sub(rf"[{quote}\\]", r"\\\g<0>", text)
    if quote == '"':
        text = re.sub(r'(?<![^\s(])"(?=\w)', "“", text)
    unsafe = [sign for sign in _LOOKALIKES if sign not in source and sign not in "\"'"]
    return text.translate({ord(sign): _LOOKALIKES[sign] for sign in (quote, *unsafe)})
