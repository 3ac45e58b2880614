"""Syntax that starts a line: fences, callouts, tabs, directives, definitions and snippets.

A line of syntax is masked as a heading, which ends a paragraph and needs no blank line after it. If a title follows,
that is the heading's text. A container whose content is indented is masked as an item of a list.
"""

import re

from fairseq_docnmt.formats.markdown.dialects.quoted import Escapes, Quoted, seen_strings
from fairseq_docnmt.formats.markdown.dialects.scan import FILLER, Rule, Scan, Syntax, label_key
from fairseq_docnmt.formats.markdown.dialects.scripts import STATEMENT_RULE
from fairseq_docnmt.formats.strings.prose import is_prose

_END = r"[ \t]*(?=\r?\n|\Z)"
_ITEM = "-  #"
_FENCE_CLOSER = r"(?m)^[ \t>]*(?:(`|~)\1{2,})[ \t]*(?:\{%-? *endraw *-?%\}[ \t]*)?(?=\r?$)"
_HOLDS_MARKDOWN = re.compile(
    r"mdx-code-block|\{(?:admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning)\}"
)
_CODE_TITLE = re.compile(r"""\b(?:title|caption)=(["'])(?P<words>.{1,500}?)\1""")
_OPTIONS = re.compile(r"(?:\r?\n[ \t]+[\w-]+:(?: [^\r\n]*)?(?:\r?\n[ \t]+(?:- |[\w-]+:)[^\r\n]*)*)?")
_NO_TITLE = ("html", "figure-caption", "table-caption", "caption")
_RAW_ELEMENT = re.compile(r"(?:pre|code|script|style|textarea|math|svg)\b")
_CALLOUT_WORDS = "NOTE|TIP|HINT|INFO|IMPORTANT|WARNING|CAUTION|DANGER|EXAMPLE|NEW|QUESTION|TODO|BUG|SUCCESS|FAILURE"


def _whole_line(scan: Scan, found: re.Match[str]) -> int:
    return scan.add(Syntax(*found.span()))


def _fence(scan: Scan, found: re.Match[str]) -> int | None:
    closer = _closing_fence(scan, found)
    if closer is None:
        return None
    if holder := _HOLDS_MARKDOWN.match(scan.text, found.start("info")):
        scan.plan(Syntax(scan.text.index(found["signs"], closer[0]), closer[1]))
        return scan.add(Syntax(found.start(), holder.end()))
    title = _CODE_TITLE.search(found["info"])
    problem = "a code block's title is not translated" if title and _is_worded(title["words"]) else ""
    return scan.add(Syntax(found.start(), closer[1], problem=problem))


def _is_worded(title: str) -> bool:
    """Most titles of code name a file or a command, as in `Dockerfile` or `npm install`."""
    return title[:1].isupper() and not re.fullmatch(r"\w+file", title) and is_prose(title)


def _closing_fence(scan: Scan, found: re.Match[str]) -> tuple[int, int] | None:
    """A closing fence is as long as the opening one, in the same quotation, and indented by less than four more."""
    signs, prefix = found["signs"], scan.text[scan.line_start : found.start()]
    column, quotations = len(prefix.expandtabs(4)), prefix.count(">")
    if (signs, column, quotations) in scan.unclosed_fences:
        return None
    place = found.end()
    while closer := scan.next_match(_FENCE_CLOSER, place, signs[0]):
        before, fence, _ = scan.text[slice(*closer)].partition(signs)
        is_near = scan.is_mdx or len(before.expandtabs(4)) < column + 4
        if fence and is_near and before.count(">") == quotations:
            return None if _leaves_container(scan, column, found.end(), closer[0]) else closer
        place = closer[1]
    scan.unclosed_fences.add((signs, column, quotations))
    return None


def _leaves_container(scan: Scan, column: int, start: int, end: int) -> bool:
    """Whether a line lies outside the list or callout that an indented fence must be in."""
    if scan.is_mdx or column < 4:
        return False
    return bool(re.compile(rf"\n {{0,{column - 4}}}[^\s>]").search(scan.text, start, end))


def _indented_container(scan: Scan, found: re.Match[str]) -> int:
    scan.masks[found.start()] = _ITEM
    return _with_title(scan, found)


def _with_title(scan: Scan, found: re.Match[str]) -> int:
    """Keep a line but for the group `title`."""
    attributes = scan.text.find("{", max(found.start(), found.end("title")), found.end())
    strings = seen_strings(scan.text, attributes, found.end(), Escapes.NONE) if attributes >= 0 else ()
    if not (found["title"] or "").strip():
        return scan.add(Syntax(*found.span(), strings=strings))
    start, end = _start_of_title(found), found.end("title")
    if end < found.end():
        scan.plan(Syntax(end, found.end(), strings=strings))
        scan.masks[end] = " "
    return scan.add(Syntax(found.start(), start))


def _directive(scan: Scan, found: re.Match[str]) -> int:
    """Docusaurus, Pandoc and VitePress fence prose with colons. mkdocstrings has `::: module`, and options below it."""
    if found["space"] and not found["title"]:
        end = _end_of_options(scan, found)
        if end > found.end():
            return scan.add(Syntax(found.start(), end))
    return _with_title(scan, found)


def _slash_block(scan: Scan, found: re.Match[str]) -> int:
    end = _end_of_options(scan, found)
    if found["name"] == "html" and _RAW_ELEMENT.match(found["title"] or ""):
        closer = scan.next_match(r"(?m)^[ \t]*(/{3,})[ \t]*(?=\r?$)", end, found["signs"])
        end = closer[1] if closer else end
    if not found["title"] or found["name"] in _NO_TITLE or "=" in found["title"]:
        return scan.add(Syntax(found.start(), end))
    if end > found.end():
        scan.plan(Syntax(found.end(), end))
        scan.masks[found.end()] = " "
    return scan.add(Syntax(found.start(), _start_of_title(found)))


def _start_of_title(found: re.Match[str]) -> int:
    """pymdownx lets a title be a heading."""
    signs = re.match("#{1,6} +", found["title"])
    return found.start("title") + (signs.end() if signs else 0)


def _end_of_options(scan: Scan, found: re.Match[str]) -> int:
    """Options are lines of YAML that follow at once, further indented."""
    options = _OPTIONS.match(scan.text, found.end())
    if not options or not options[0]:
        return found.end()
    lines = options[0].lstrip("\r\n")
    is_indented = len(lines) - len(lines.lstrip()) > found.start() - scan.line_start
    return options.end() if is_indented else found.end()


def _abbreviation(scan: Scan, found: re.Match[str]) -> int:
    scan.abbreviations.add(found["term"].strip())
    return _with_title(scan, found)


def _link_definition(scan: Scan, found: re.Match[str]) -> int:
    scan.labels.add(label_key(found["label"]))
    strings = (Quoted(*found.span("title"), Escapes.ENTITIES),) if found["title"] else ()
    return scan.add(Syntax(*found.span(), strings=strings))


def _snippet(scan: Scan, found: re.Match[str]) -> int:
    """A marker by itself opens a list of files."""
    scan.has_snippets = True
    closer = None if found["file"].strip() else scan.next_match(rf"-+8<-+{_END}", found.end())
    return scan.add(Syntax(found.start(), closer[1] if closer else found.end()))


def _word_callout(scan: Scan, found: re.Match[str]) -> int | None:
    if not scan.has_word_callouts:
        return None
    scan.masks[found.start()] = FILLER * len(found[0].rstrip())
    return scan.add(Syntax(*found.span()))


def _tight_heading(scan: Scan, found: re.Match[str]) -> int | None:
    """Python-Markdown needs no space after a heading's signs."""
    if found.start() != scan.line_start:
        return None
    scan.masks[max(found.end() - 1, found.start() + 1)] = " "  # After a single sign, that hides a letter.
    return found.end()


_DESTINATION = r"(?:<[^<>\n]*>|(?:\{\{[^{}\n]*\}\}|\{%[^{}\n]*%\}|[^\s{]|\{(?![{%]))+)"
_TITLE = r"""(?P<title>"[^\n]*"|'[^\n]*')|\([^()\n]*\)"""
LINE_RULES: list[Rule] = [
    (re.compile(r"(?:\{%-? *raw *-?%\} *)?(?P<signs>`{3,}(?=[^`\n]*(?:\n|\Z))|~{3,}) *(?P<info>[^\r\n]*)"), _fence),
    (
        re.compile(rf"""(?:!!!|\?\?\?\+?|===[+!]{{0,2}})[\w -]{{1,80}}"(?P<title>[^\r\n]*)"{_END}"""),
        _indented_container,
    ),
    (re.compile(rf"(?:!!!|\?\?\?\+?) ?[\w-]+(?: [a-z-]+)*(?: (?P<title>[^\r\n]*\S))?{_END}"), _indented_container),
    (re.compile(rf":{{3,}}[\w-]+\[(?P<title>[^\r\n]*)\](?:\{{[^\r\n]*\}})?{_END}"), _with_title),
    (
        re.compile(
            rf":{{3,}}(?P<space> +)?[\w.-]*(?: *\{{[^\r\n]*\}})?(?: +(?P<title>[^\s:](?:[^\r\n]*[^\s:])?))?[ :]*{_END}"
        ),
        _directive,
    ),
    (re.compile(r":{3,}[^\r\n]*"), _whole_line),
    (re.compile(rf"(?P<signs>/{{3,}})(?: *(?P<name>[\w-]+)(?: *\| *(?P<title>[^\r\n]*))?)?{_END}"), _slash_block),
    (re.compile(r"\[![A-Za-z][\w| -]*\][+-]?(?:[ \t]+(?P<title>[^\r\n]*)|(?=\r?\n|\Z))"), _with_title),
    (re.compile(r"\*\[(?P<term>[^\[\]\n]+)\] ?:[ \t]*(?P<title>[^\r\n]*)"), _abbreviation),
    (
        re.compile(
            rf"\[(?!\^)(?P<label>[^\[\]\n]+)\]:[ \t]*(?:\r?\n[ \t]*)?{_DESTINATION}(?:\s+(?:{_TITLE}))?(?:\{{[^{{}}\n]*\}})?{_END}"
        ),
        _link_definition,
    ),
    (re.compile(r";?-+8<-+(?P<file>[^\r\n]*)"), _snippet),
    (re.compile(rf"(?:\[TOC\]|\[\[_?(?:TOC|toc)_?\]\]|\^|\{{![^\r\n]*!\}}|<<< [^\r\n]*\S){_END}"), _whole_line),
    (re.compile(rf"\([^\s()]+\)={_END}"), _whole_line),  # MyST's target of a link.
    (re.compile(rf"(?:\? )?(?:{_CALLOUT_WORDS}):(?: +|(?=\r?\n))"), _word_callout),
    (re.compile(r"#{1,6}(?=[^\W\d_]\w|\xa0\w)"), _tight_heading),
    STATEMENT_RULE,
]
