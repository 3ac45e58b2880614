"""A scalar of a JSON or YAML file, and the passage that is made of it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.strings.prose import time_directives
from fairseq_docnmt.text.passage import Expand, Passage, PassageBuilder, Role

_LINE_BREAK_OR_TAB = re.compile("\r?\n|[\0-\x1f\x7f-\x9f\u2028\u2029]")
_SINGULAR_KEY = re.compile(r"(?:^|[_.])one$")


class Value(NamedTuple):
    """One scalar, with the keys that lead to it and its range of the file."""

    keys: tuple[str | int, ...]
    text: str
    """The scalar as a program reads it, without quotes or escapes."""
    start: int
    end: int
    spell: Callable[[str], str] | None
    """Spells another string for this range. It is None for a number, a boolean, a null or a tagged value."""
    is_key: bool = False
    """Whether this is the last of `keys` itself. Only the keys at the top of a file are reported."""

    @property
    def name(self) -> str:
        """The nearest key that is not a place in a list."""
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "")


def add_value(file: EditedText, value: Value) -> Passage:
    """Add a string as a passage. The spaces around it stay."""
    spell, words = value.spell, value.text.strip()
    assert spell, "only strings are translated"
    before, _, after = value.text.partition(words)

    def write(passage: Passage, expand: Expand) -> str:
        return spell(before + passage.write(passage.translation, str, expand).strip() + after)

    is_singular = bool(_SINGULAR_KEY.search(value.name)) and "ordinal" not in value.name
    passage = _gathered(words, file.line_at(value.start)).build(is_singular=is_singular)
    passage = passage.marking([(*found.span(), Role.WORD, found[0]) for found in time_directives(passage.text)])
    file.add(passage, value.start, value.end, write)
    return passage


def _gathered(text: str, line: int) -> PassageBuilder:
    passage, done = PassageBuilder(line), 0
    for found in _LINE_BREAK_OR_TAB.finditer(text):
        passage.add_text(text[done : found.start()])
        passage.add(Role.SPACE if found[0].endswith("\n") else Role.BREAK, found[0])
        done = found.end()
    return passage.add_text(text[done:])
