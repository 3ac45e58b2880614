"""JavaScript in MDX: imports, exports and expressions in braces."""

import re

import regex

from fairseq_docnmt.formats.markdown.dialects.scan import Kind, Rule, Scan, Syntax
from fairseq_docnmt.text.passage import Role

_TOKEN = re.compile(
    r"""[{}()\[\]]|(?<!\w)"(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|/\*.*?(?:\*/|\Z)"""
    r"|(?<![:\w])//[^\n}]*",
    re.DOTALL,
)
_STATEMENT = re.compile(
    r"""import\s+(?:["'][^"'\n]+["']|(?:type\s+)?(?:[\w$]+\s*(?:,\s*)?)?(?:\{[^{}]*\}\s*|\*\s*as\s+[\w$]+\s+)?from\s*["'])"""
    r"|export\s+(?:(?:const|let|var)\s+(?:[\w$]+\s*[=:]|[{\[])|(?:async\s+)?function\b[\w$* ]*\(|class\s+[\w$]+[^\n]*\{"
    r"|default\s+(?:[\w$.]+;?\s*$|[^\n]*[({\[])|\{|\*\s)",
    re.MULTILINE,
)
_SEEN_TEXT = regex.compile(
    r"""(?<!=)>\s*\p{L}+(?:[,.!?:]?\s+[\p{L}'’]+)+[.!?:]?\s*<|["']\p{Lu}\p{Ll}+(?:,? [\p{L}’]+)+[.!?]?["']"""
)
_SHORT_BRACES = re.compile(r"\{(?:[^{}\n]|\{[^{}\n]*\}){0,300}\}")
_PLAIN_WORDS = re.compile(r"\{\s*[^\W\d_]+(?:,? [^\W\d_]+)+[.!?]?\s*\}")
_OPENS_JSX = re.compile(r"\{[^{}\n]{0,200}(?:=>|&&|\?|\.map\()|\{`")
_MOST_UNCLOSED = 20
"""Each bracket that is never closed costs a search to the page's end, and a page with so many is not MDX."""
_LEFT = "text inside JavaScript is not translated; translate it by hand"


def end_of_brackets(scan: Scan, start: int) -> int | None:
    """Return the end of the JavaScript whose opening bracket is at `start`."""
    if scan.unclosed_brackets > _MOST_UNCLOSED:
        return None
    opened = []
    for token in _TOKEN.finditer(scan.text, start):
        if token[0] in "{([":
            opened.append(token.start())
        elif token[0] == "}":
            # Text in JSX may hold lone brackets, but no lone braces.
            while len(opened) > 1 and scan.text[opened[-1]] != "{":
                opened.pop()
            opened.pop()
        elif token[0] in ")]" and scan.text[opened[-1]] != "{":
            opened.pop()
        if not opened:
            return token.end()
    scan.unclosed_brackets += 1
    return None


def problem_in(scan: Scan, start: int, end: int) -> str:
    return _LEFT if _SEEN_TEXT.search(scan.text, start, end) else ""


def _statement(scan: Scan, found: re.Match[str]) -> int | None:
    """An import or an export reaches to the first blank line outside its brackets."""
    if found.start() != scan.line_start:
        return None
    place = found.start()
    while token := _TOKEN.search(scan.text, place, scan.paragraph_end(place)):
        place = (token[0] in "{([" and end_of_brackets(scan, token.start())) or token.end()
    end = found.start() + len(scan.text[found.start() : scan.paragraph_end(place)].rstrip())
    return scan.add(Syntax(found.start(), end, problem=problem_in(scan, found.start(), end)))


def _expression(scan: Scan, found: re.Match[str]) -> int | None:
    """Outside MDX, braces may be text, so only a short expression or one that surely is JavaScript is kept."""
    start = found.start()
    is_comment = scan.text.startswith("{/*", start)
    if scan.is_mdx or is_comment or _OPENS_JSX.match(scan.text, start):
        end = end_of_brackets(scan, start)
    else:
        short = _SHORT_BRACES.match(scan.text, start)
        end = short.end() if short and not _PLAIN_WORDS.fullmatch(short[0]) else None
    if end is None:
        return None
    if is_comment:
        return scan.add(Syntax(start, end, Role.POINT, Kind.COMMENT))
    if scan.text[start + 1 : end - 1] in ("' '", '" "'):
        return scan.add(Syntax(start, end, Role.SPACE, name="space"))
    return scan.add(Syntax(start, end, Role.WORD, problem=problem_in(scan, start, end)))


STATEMENT_RULE: Rule = (_STATEMENT, _statement)
EXPRESSION_RULE: Rule = (re.compile(r"\{"), _expression)
