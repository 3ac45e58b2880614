"""The tags of HTML and JSX. What lies between them is read as Markdown, as MDX, kramdown and MkDocs may read it."""

import html
import re

from fairseq_docnmt.formats.html.elements import BLOCKS, VOID
from fairseq_docnmt.formats.markdown.dialects.quoted import Escapes, seen_strings
from fairseq_docnmt.formats.markdown.dialects.scan import BLANK_LINE, FILLER, Kind, Rule, Scan, Syntax
from fairseq_docnmt.formats.markdown.dialects.scripts import end_of_brackets, problem_in
from fairseq_docnmt.text.passage import Role

_BLOCKS = (BLOCKS - {"text"}) | {"audio", "iframe", "picture", "script", "source", "style", "track", "video"}
"""No sentence runs through these elements."""
_SELF_ENDING_ELEMENTS = ("dd", "dt", "li", "option", "p", "tbody", "td", "tfoot", "th", "thead", "tr")
_HOLDS_CODE = re.compile(
    r"(?i:code|kbd|samp|tt|var|math|pre|script|style|textarea|svg|xmp|mermaid|katex|latex)"
    r"|\w*(?:CodeBlock|InlineCode|SyntaxHighlighter|Math|Terminal)"
)
_IS_EXCLUDED = re.compile(r"""\stranslate=["']no["']|["'\s]notranslate["'\s]""")
_CLOSER = r"</([A-Za-z][\w.:-]*)\s*>"
_TEMPLATE = r"\{\{[^{}\n]*\}\}|\{%[^{}\n]*%\}"
_ATTRIBUTE = re.compile(
    rf"""\s*(?:(?P<end>/?>)|(?P<template>\{{%[^{{}}]*%\}}|\{{\{{[<%].*?\}}\}})|(?P<script>=?\s*(?=\{{))"""
    rf"""|=\s*(?:"(?:{_TEMPLATE}|[^"{{]|(?!{_TEMPLATE})\{{)*"|'[^']*'|[^\s"'<>{{`]+)|[\w:@.-]+)"""
)
_BLANK_LINE = re.compile(BLANK_LINE)
_QUOTED_LINE = re.compile(r"\n[ \t]*>")
_LONGEST_NAME = 80


def _tag(scan: Scan, found: re.Match[str]) -> int | None:
    end = _end_of_tag(scan, found.end())
    if end is None:
        return None
    start, name = found.start(), found["name"] or ""
    if found["closes"]:
        return _add_closer(scan, start, end, name)
    written = scan.text[start:end]
    is_plain_html = "{" not in written and not _QUOTED_LINE.search(written, 0, len(written) - 1)
    is_component = not name or _is_component(name) or not is_plain_html
    is_empty = written.endswith("/>") or (name.lower() in VOID and not _is_component(name))
    closer = None if is_empty else scan.next_match(_CLOSER, end, name)
    holds_code = bool(_HOLDS_CODE.fullmatch(name))
    if closer and (holds_code or (is_component and _IS_EXCLUDED.search(written))):
        stands_first = start == scan.content_start or scan.text[start - 1] == ">"
        if stands_first or closer[0] < scan.paragraph_end(end):
            return scan.add(_whole_element(scan, start, closer[1], name))
    is_unclosed = not (is_empty or closer or name.lower() in _SELF_ENDING_ELEMENTS or not name)
    if (holds_code and not is_empty) or (is_unclosed and start != scan.content_start):
        # The text speaks of a tag or a type, as in "put <code> around it" and "a List<Item>".
        return scan.add(Syntax(_start_of_word(scan, start), end, Role.WORD))
    if not is_empty:
        scan.open_tags[name].append(len(scan.found))
    tag = Syntax(start, end, _role_of(name, is_empty), Kind.ELEMENT, name, nesting=int(not is_empty))
    if is_component:
        strings = seen_strings(scan.text, start, end, Escapes.ENTITIES)
        problem = problem_in(scan, start + 1, end - 1) if written.count("<") > 1 and not strings else ""
        tag = tag._replace(kind=Kind.COMPONENT, strings=strings, problem=problem)
    return scan.add(tag)


def _start_of_word(scan: Scan, place: int) -> int:
    limit = scan.found[-1].end if scan.found else 0
    while place > limit and scan.text[place - 1].isascii() and scan.text[place - 1].isalnum():
        place -= 1
    return place


def _end_of_tag(scan: Scan, place: int) -> int | None:
    depth = scan.text.count(">", scan.line_start, scan.content_start)
    quotation_marks = re.compile(rf"(?:[ \t]*\r?\n(?:[ \t]*>){{{depth}}})?" if depth else "")
    while (marks := quotation_marks.match(scan.text, place)) and (found := _ATTRIBUTE.match(scan.text, marks.end())):
        if _BLANK_LINE.search(found[0]) and not scan.is_mdx:
            return None
        if found["end"]:
            return found.end()
        end = found.end() if found["script"] is None else end_of_brackets(scan, found.end())
        if end is None:
            return None
        place = end
    return None


def _is_component(name: str) -> bool:
    """Old pages write HTML in capitals, so a component's name has both cases."""
    return "." in name or (name[0].isupper() and not name.isupper())


def _role_of(name: str, is_empty: bool) -> Role:
    if name in _BLOCKS:
        return Role.BREAK
    if not is_empty:
        return Role.OPEN
    return Role.POINT if name in VOID else Role.WORD


def _add_closer(scan: Scan, start: int, end: int, name: str) -> int:
    role = Role.BREAK if name in _BLOCKS else Role.CLOSE
    if scan.open_tags[name]:
        opener = scan.found[scan.open_tags[name].pop()]
        return scan.add(Syntax(start, end, role, opener.kind, name, nesting=-1))
    if start == scan.content_start or name.lower() in _BLOCKS:
        return scan.add(Syntax(start, end, Role.BREAK, Kind.BLOCK))
    return scan.add(Syntax(start, end, Role.WORD))


def _whole_element(scan: Scan, start: int, end: int, name: str) -> Syntax:
    if name in ("svg", "textarea") and "{" not in scan.text[start:end]:  # They may hold words.
        return Syntax(start, end, Role.POINT, Kind.ELEMENT)
    if name.lower() in _BLOCKS or "Block" in name:
        return Syntax(start, end, Role.BREAK, Kind.BLOCK)
    inside = html.unescape(re.sub("<[^<>]*>", "", scan.text[start:end]))
    return Syntax(start, end, Role.POINT if name == "svg" else Role.WORD, name=inside[:_LONGEST_NAME])


def _anchor(scan: Scan, found: re.Match[str]) -> int:
    return scan.add(Syntax(*found.span(), Role.POINT, Kind.ANCHOR))


def _comment(scan: Scan, found: re.Match[str]) -> int | None:
    pattern = {"<!--": "-->", "<?": r"\?>", "<![CDATA[": r"\]\]>", "<%": "%>"}.get(found[0], ">")
    search = scan.next_match if found.start() == scan.content_start else scan.next_in_paragraph
    closing = search(pattern, found.start() + 2)
    if closing is None:
        return None
    # A generator's hook may put words in a comment's place, as in "since <!-- version -->, it works".
    is_word = scan.follows_word(found.start()) and scan.text.startswith((",", ".", ")"), closing[1])
    return scan.add(Syntax(found.start(), closing[1], Role.WORD if is_word else Role.POINT, Kind.COMMENT))


def _autolink(scan: Scan, found: re.Match[str]) -> int:
    return scan.add(Syntax(*found.span(), Role.WORD))


def _bracketed_destination(scan: Scan, found: re.Match[str]) -> int | None:
    return found.end() if scan.text.endswith("](", 0, found.start()) else None


def _other_bracket(scan: Scan, found: re.Match[str]) -> int:
    scan.masks[found.start()] = FILLER
    return found.end()


TAG_RULES: list[Rule] = [
    (re.compile(r"<[^<>\n]*>"), _bracketed_destination),
    (re.compile(r"<(?:[A-Za-z][\w+.-]{1,31}:(?![\w-]+/?>)[^\s<>]*|[\w.+-]+@[\w.-]+)>"), _autolink),
    (re.compile(r"""<a (?:id|name)=(?:"[^"<>]*"|'[^'<>]*')></a>"""), _anchor),
    (re.compile(r"<!--|<\?|<!\[CDATA\[|<![A-Za-z]|<%"), _comment),
    (re.compile(r"<(?P<closes>/)?(?:(?P<name>[A-Za-z][\w.:-]*)(?=[\s/>])|(?=>))"), _tag),
    (re.compile("<"), _other_bracket),
]
