"""Spelling a string in the style of the scalar that it replaces, so that YAML 1.1 and 1.2 both read it back."""

import json
import re
from typing import NamedTuple

_NEEDS_AN_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_OTHER_TYPE = re.compile(
    r"(?i)|~|null|true|false|yes|no|on|off|y|n|<<|=|[-+]?\.(?:inf|nan)|[-+]?0[box][\da-f_]+"
    r"|[-+]?[._]*\d[\d_:.,]*(?:e[-+]?\d+)?|\d{4}-\d\d?-\d\d?(?:[t\s][-+\d\s:.z]*)?|:\w+"
)
_NOT_PLAIN = re.compile(r"""\A[-?:,\[\]{}#&*!|>'"%@`\s]|\A\.\.\.|:\s|\s#|[:\s]\Z|[\n\t]""")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}:?]")
_FOLDING_PLACE = re.compile(r"(?<=\S) (?=\S)")
_NARROWEST_FOLD = 40


def is_plain_string(text: str) -> bool:
    """Whether every version of YAML reads this text, without quotes, as a string and not as another type."""
    return not _OTHER_TYPE.fullmatch(text)


def inline_scalar(style: str, is_in_flow: bool, text: str) -> str:
    """Spell a string on one line: plain or in single quotes if `style` says so and it can be, else in double quotes."""
    if style == '"' or "\n" in text or _NEEDS_AN_ESCAPE.search(text):
        return _double_quoted(text)
    if style == "'":
        return "'" + text.replace("'", "''") + "'"
    is_syntax = _NOT_PLAIN.search(text) or (is_in_flow and _NOT_PLAIN_IN_FLOW.search(text))
    return text if is_plain_string(text) and not is_syntax else _double_quoted(text)


def _double_quoted(text: str) -> str:
    return _NEEDS_AN_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


class Block(NamedTuple):
    """A literal or a folded scalar."""

    written: str
    """The scalar from its `|` or `>` to its last word."""
    value: str
    newline: str

    def spell(self, text: str) -> str:
        """Spell a string that has the same spaces around it as the scalar's own."""
        header, _, body = self.written.partition("\n")
        if _NEEDS_AN_ESCAPE.search(text) or not text.strip():
            return _double_quoted(text) + header.lstrip("|>+-0123456789").rstrip()
        before_words = body[: len(body) - len(body.lstrip())]
        own_spaces = self.value[: len(self.value) - len(self.value.lstrip())].rpartition("\n")[2]
        indent = before_words.rpartition("\n")[2].removesuffix(own_spaces)
        lines = (own_spaces + text.strip()).split("\n")
        if header.startswith(">"):
            lines = self._folded(lines, max(map(len, body.splitlines())) - len(indent))
        others = [line and indent + line for line in lines[1:]]
        return f"{header}\n{before_words}" + self.newline.join([lines[0].lstrip(), *others])

    def _folded(self, lines: list[str], width: int) -> list[str]:
        """Wrap lines as the source is wrapped. A break between lines that are not indented takes a blank line."""
        is_wrapped = self.written.partition("\n")[2].strip().count("\n") > self.value.strip().count("\n")
        folded: list[str] = []
        follows_prose = False
        for line in lines:
            is_prose = bool(line) and line[0] not in " \t"
            if is_prose and follows_prose:
                folded.append("")
            folded += _wrapped(line, max(width, _NARROWEST_FOLD)) if is_prose and is_wrapped else [line]
            follows_prose = is_prose if line else follows_prose
        return folded


def _wrapped(line: str, width: int) -> list[str]:
    """Break a line only at single spaces, since folding gives back one space for each break."""
    first, *others = _FOLDING_PLACE.split(line)
    lines = [first]
    for word in others:
        if len(lines[-1]) + 1 + len(word) > width:
            lines.append(word)
        else:
            lines[-1] += f" {word}"
    return lines
