"""Where template code lies in a page, and what each piece does to the sentence around it."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

FILLER = "\ufffc"
"""Stands for each character of an output, while a page is read as HTML."""


class Kind(Enum):
    OUTPUT = auto()
    """The code prints something, and so stands for a word."""
    COMMENT = auto()
    IF = auto()
    ELSE = auto()
    END = auto()
    STATEMENT = auto()
    """Any other code. Since we do not know what it does, no word may pass it."""


class Code(NamedTuple):
    kind: Kind
    start: int
    end: int


_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_DIRECTIVES = (
    "if|else if|elseif|else|for|foreach|forelse|while|empty|switch|case|default|defer|placeholder|loading|error|"
    "unless|isset|section|extends|include|yield|push|can|using"
)
DIRECTIVE = rf"(?<![\w@])@(?:(?:{_DIRECTIVES})(?=\s*[({{])|(?:else|csrf|end[a-z]+)\b(?![.@]\w)|let\s+\w+\s*=|(?=\{{))"
"""The start of a block in Angular, Blade or Razor."""
_OPENING = re.compile(
    r"(?P<raw>(?i:<(?:script|style)(?=[\s>])))|(?P<php><\?(?i:php\b|=|\s))"
    r"|(?P<comment>\{\{~?!--|\{\{--|\{\{(?:- )?/\*|<%--|<#--|@\*(?=\s))"
    r"|(?P<plain><%|\{!!|\[%|\{\{~?!(?=\s))|(?P<curly>\{\{|\{%|[$#]\{)|(?P<hash>\{#)"
    r"|(?P<whole></?[#@][a-z][^<>]*>|\{(?:[/:@$][a-zA-Z_]|(?:if|elseif|foreach|include)\s|else(?=\}))[^{}\n]*\})"
    r"|(?P<field>\*\|[\w:]+\|\*|\[\[ ?[\w$][\w.${}]* ?\]\])"
    rf"|(?P<directive>{DIRECTIVE})|(?P<brace>[{{}}])"
)
_CLOSING = {"<%--": "--%>", "<#--": "-->", "@*": r"\*@", "<%": "%>", "{!!": r"!!\}", "[%": r"%\]"}
_INSIDE_CURLY = re.compile(rf"{_STRING}|%\}}|\{{%|[{{}}]|</[a-zA-Z]", re.DOTALL)
_LONGEST_CURLY = 20_000
_SIMPLE_CURLY = re.compile(r"\{\{(?:(?!</)[^{}])*\}\}|\{%(?:(?!</|\{%|%\}).)*%\}", re.DOTALL)
_HASH = re.compile(r"\{#(?:(?!\{#|#\}).)*#\}|\{#(?:if|each|await|key|snippet)\s[^{}]*\}", re.DOTALL)
_HEREDOC = r"""<<<\s*["']?(?P<label>\w+)["']?\r?\n.*?(?:\b(?P=label)\b|\Z)"""
_INSIDE_PHP = re.compile(rf"{_HEREDOC}|{_STRING}|/\*.*?(?:\*/|\Z)|(?://|#)(?:(?!\?>)[^\n])*|(?P<end>\?>)", re.DOTALL)
_INSIDE_BRACKETS = re.compile(r""""[^"\n]*"|'[^'\n]*'|[(){}]|@[a-z]""")
_ICU_SELECTOR = re.compile(r"(?:=\d+|\b(?:zero|one|two|few|many|other))\s*$")
_ELSE_AFTER_BRACE = re.compile(r"\s*(?:else(?:\s+if\s*\([^{}]*\))?)\s*\{")
_SPACE = re.compile(r"\s*")

_NOT_PROSE = "comment|highlight|schema|javascript|stylesheet|style|doc|filter +(?:escapejs|urlencode)"
_OPENS_A_BODY = re.compile(
    rf"\{{%[-+]?\s*(?:(?P<code>{_NOT_PROSE})\b|(?P<value>block|capture|set)\s+(?P<name>\w+)(?!\w|\s*[=,]))"
)
_HIGHLIGHT = re.compile(r"\{\{[<%]\s*highlight\b")
_NAME_FOR_CODE = re.compile(r"(?i)class|style|css|script|attr|(?:^|_)(?:js|id)(?:_|$)|(?:url|href|path|type|lang)$")
_SCRIPT = re.compile(r"(?m)[)\]}'\"];[ \t\r]*$|^\s*(?:var|let|const) \w+ ?=")
_IDENTIFIER = re.compile(r"\s*(?:[a-z/.#][\w/.#:-]*\s*)?")

_FIRST_WORD = re.compile(r"(?:<\?php|[^\w#/^:}$])*(?P<sign>[#/^:}]?)\s*@?(?P<word>\w*)")
_PRINTING_TAGS = {
    "url",
    "trans",
    "translate",
    "t",
    "now",
    "cycle",
    "firstof",
    "static",
    "widthratio",
    "templatetag",
    "echo",
}
_GO_STATEMENT = re.compile(
    r"\{\{[-~]?\s*(?:[#/^>*<%]|(?:if|range|with|define|block|template)\s+[^\s|]|(?:else|end|break|continue)\b(?![.|])"
    r"|\$\w+\s*:?=)"
)
_PRINTS = re.compile(
    r"\[\[|\*\|(?!IF|ELSE|END)|<%[=:]|<\?=|\{!!|[$#]?\{[^%#/:@ief]|[$#]\{|\{@html|<\?php\s+(?:echo|print|_e|esc_\w+|the_\w+)\b"
)
_OPENS_A_BLOCK = re.compile(r"(?:\bdo(?:\s*\|[^|]*\|)?|\{)\s*-?%>$")


class Templates:
    """A page's template code, in order."""

    def __init__(self, codes: Sequence[Code] = ()) -> None:
        self.codes = codes

    def between(self, start: int, end: int) -> Sequence[Code]:
        first, last = (bisect_left(self.codes, place, key=lambda code: code.start) for place in (start, end))
        return self.codes[first:last]

    def masked(self, text: str) -> str:
        """Return a text of the same length without the code, whose signs would be taken for HTML's."""
        parts, done = [], 0
        for kind, start, end in self.codes:
            mask = (FILLER if kind is Kind.OUTPUT else " ") * (end - start)
            names_a_tag = kind is Kind.OUTPUT and text.endswith(("<", "</"), 0, start)
            parts += [text[done:start], f"x{mask[1:]}" if names_a_tag else mask]
            done = end
        return "".join(parts) + text[done:]


def templates_in(text: str, start: int = 0) -> Templates:
    return Templates([Code(_kind_of(text[first:last]), first, last) for first, last in _Scanner(text).spans(start)])


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self._limit = len(text)
        """Code that starts in a script or a style ends there too, or else it is the script's own."""
        self._braces: list[bool] = []
        """For each open brace in the text, whether it is a directive's."""
        self._next: dict[str, re.Match[str] | None] = {}

    def spans(self, place: int) -> Iterator[tuple[int, int]]:
        while opening := _OPENING.search(self.text, place):
            if opening.start() >= self._limit:
                self._limit = len(self.text)
            end = self._end_of(opening)
            if end and (end <= self._limit or opening["php"]):
                yield opening.start(), end
                place = end
            else:
                self._count_brace(opening[0][0])
                place = opening.start() + 1

    def _end_of(self, opening: re.Match[str]) -> int | None:
        signs, (start, end) = opening[0], opening.span()
        if opening["raw"]:
            closing = self._search(f"(?i)</{signs[1:].lower()}", end)
            self._limit = min(self._limit, closing.start()) if closing else self._limit
            return None
        if opening["php"]:
            closings = (found.end() for found in _INSIDE_PHP.finditer(self.text, end) if found["end"])
            return next(closings, len(self.text))
        if opening["comment"] or opening["plain"]:
            pattern = r"--~?\}\}" if signs.endswith("--") else r"\*/(?: -)?\}\}" if signs.endswith("*") else r"\}\}"
            closing = self._search(_CLOSING.get(signs, pattern), end)
            return closing.end() if closing else None
        if opening["curly"]:
            return self._end_of_curly(signs, start)
        if opening["hash"]:
            return _end(_HASH.match(self.text, start))
        if self._is_in_script():
            return None
        if opening["directive"]:
            return self._end_of_directive(signs, end)
        if signs == "}" and self._braces and self._braces[-1]:
            following = _ELSE_AFTER_BRACE.match(self.text, end)
            return following.end() if following else self._braces.pop() and end
        return end if opening["whole"] or opening["field"] else None

    def _is_in_script(self) -> bool:
        return self._limit < len(self.text)

    def _count_brace(self, sign: str) -> None:
        if sign == "{" and not self._is_in_script():
            self._braces.append(False)
        elif sign == "}" and self._braces and not self._is_in_script():
            self._braces.pop()

    def _search(self, pattern: str, place: int) -> re.Match[str] | None:
        """Find a closing sign. The answer is remembered, so that many openings without one take no more time."""
        known = self._next.get(pattern)
        if pattern not in self._next or (known and known.start() < place):
            self._next[pattern] = re.compile(pattern).search(self.text, place)
        return self._next[pattern]

    def _end_of_curly(self, signs: str, start: int) -> int | None:
        if self.text.startswith("{{{", start) and _ICU_SELECTOR.search(self.text, max(0, start - 20), start):
            return None  # The first brace opens a branch, as in `other {{{ count }} items}`.
        end = self._end_past_strings(signs, start) or _end(_SIMPLE_CURLY.match(self.text, start))
        return end and (self._end_of_body(start, end) or end)

    def _end_past_strings(self, signs: str, start: int) -> int | None:
        """A string may hold closing signs and tags. An end tag outside one shows that this is no code."""
        depth = len(signs.strip("$#%"))
        for found in _INSIDE_CURLY.finditer(self.text, start + 2, min(self._limit, start + _LONGEST_CURLY)):
            sign = found[0]
            if sign == "{%" or sign.startswith("</") or depth > 8:
                return None
            if sign[0] in "'\"`" and self.text[found.start() - 1].isalpha():
                return None  # It is an apostrophe.
            depth += (sign == "{") - (sign in ("}", "%}"))
            if depth == 0:
                is_closed = self.text.endswith({"{{": "}}", "{%": "%}"}.get(signs, "}"), start, found.end())
                return found.end() if is_closed else None
        return None

    def _end_of_body(self, start: int, end: int) -> int | None:
        """Return the end of a block's closing tag, if the block holds code or a value such as a class's name."""
        if _HIGHLIGHT.match(self.text, start, end):
            return _end(self._search(r"\{\{[<%]\s*/highlight\s*[>%]\}\}", end))
        opening = _OPENS_A_BODY.match(self.text, start, end)
        if opening is None:
            return None
        tag = (opening["code"] or opening["value"]).split()[0]
        closing = self._search(rf"\{{%[-+]?\s*end{tag}\b[^%]*%\}}", end)
        if closing is None or opening["code"]:
            return _end(closing)
        if self._has_markup(end, closing.start()):
            return None
        body = self.text[end : min(closing.start(), end + _LONGEST_CURLY)]
        is_code = _NAME_FOR_CODE.search(opening["name"]) or _IDENTIFIER.fullmatch(body) or _SCRIPT.search(body)
        return closing.end() if is_code else None

    def _has_markup(self, start: int, end: int) -> bool:
        tag = self._search(r"<[a-zA-Z]|\{%[-+]?\s*block\s", start)
        return tag is not None and tag.start() < end

    def _end_of_directive(self, signs: str, place: int) -> int | None:
        if signs.startswith("@let"):
            return _end(self._search(";", place))
        following = _end(_SPACE.match(self.text, place)) or place
        if signs == "@":
            return self._end_of_brackets(place)
        if self.text.startswith("(", following):
            end = self._end_of_brackets(following)
            if end is None:
                return None
            place, following = end, _end(_SPACE.match(self.text, end)) or end
        if self.text.startswith(" if", place) and signs == "@else":
            return self._end_of_directive("@if", place + len(" if"))
        if self.text.startswith("{", following) and not self.text.startswith(("{{ ", "{!!"), following):
            self._braces.append(True)
            return following + 1
        return place

    def _end_of_brackets(self, start: int) -> int | None:
        depth = 0
        for found in _INSIDE_BRACKETS.finditer(self.text, start, start + _LONGEST_CURLY):
            depth += (found[0] in "({") - (found[0] in ")}")
            if depth == 0 or depth > 16 or found[0][0] == "@":
                return None if depth else found.end()
        return None


def _end(found: re.Match[str] | None) -> int | None:
    return found.end() if found else None


def _kind_of(code: str) -> Kind:
    if re.match(
        r"\{#(?=.*#\}$)|\{\{[-~ ]*(?:!(?:--|\s)|/\*)|\{\{--|<%(?:#|--)|<#--|@\*|\{%-?\s*comment", code, re.DOTALL
    ):
        return Kind.COMMENT
    if code.startswith("{{") and not _GO_STATEMENT.match(code):
        return Kind.OUTPUT
    first = _FIRST_WORD.match(code)
    sign, word = (first["sign"], first["word"]) if first else ("", "")
    if not code.startswith("{{") and _PRINTS.match(code) and not _OPENS_A_BLOCK.search(code[-100:]):
        return Kind.OUTPUT
    if code.startswith("{%") and word in _PRINTING_TAGS:
        has_value = word not in ("trans", "translate") or re.match(r"\W*\w+\s+[\"']", code)
        return Kind.OUTPUT if has_value and not re.search(r"\sas\s+\w+\W*$", code[-100:]) else Kind.STATEMENT
    if word in ("else", "elif", "elsif", "elseif"):
        return Kind.ELSE
    if word in ("end", "endif", "endunless") or (sign == "/" and word in ("if", "unless")) or (sign, word) == ("}", ""):
        return Kind.END
    return Kind.IF if word in ("if", "unless") else Kind.STATEMENT
