"""Hugo's shortcodes, and the tags and values of Liquid and Jinja."""

import re

from fairseq_docnmt.formats.markdown.dialects.prose import has_code, has_sentence, has_words, reads_as_prose
from fairseq_docnmt.formats.markdown.dialects.quoted import STRING, Escapes, Quoted, seen_strings
from fairseq_docnmt.formats.markdown.dialects.scan import Kind, Rule, Scan, Syntax
from fairseq_docnmt.text.passage import Role

_CODE_NAMES = re.compile(
    r"(?i).*(?:code(?:[-_]?(?:block|toggle|snippet|sample|example))?|highlight|script|terminal|console|diagram|chart)"
    r"|mermaid|katex|latex|math|goat|plantuml|graphviz|style|stylesheet|schema|comment|output|kbd|funcsig"
)
"""The names of tags whose content is code."""
_PROSE_NAMES = re.compile(
    r"(?i)note|tip|hint|info|important|warning|caution|danger|alert|callout|notice|admonition|details|expand|"
    r"(?:block)?quote|steps|columns|cards?|lead|caption|figure|button|badge|rawhtml"
)
_NAMES_A_LANGUAGE = re.compile(r"\s(?:(?:code)?lang|language|syntax)=")
_VALUES = re.compile(r"(?:rel)?ref|param|link|post_url|cite|icon|.*version|.*url")
_LOGIC = re.compile(
    r"end\w*|if|elif|elsif|else|unless|case|when|for|break|continue|assign|set|increment|decrement|liquid|import|from"
    r"|raw|capture|block|macro|with|tablerow"
)
_FIRST_ARGUMENT_IS_A_TITLE = re.compile(rf"\{{\{{[<%]\s*(?:details|expand|tab|collapse)\s+({STRING})")
_SHORTCODE_END = r"[>%]\}\}"
_SHORTCODE_CLOSER = r"\{\{[<%]\s*/\s*([\w./-]+)\s*[>%]\}\}"
_TAG_CLOSER = r"\{%-?\s*end(\w+)\s*-?%\}"
_INNER_TAG = re.compile(r"\s*(?:(?P<shortcode>\{\{[<%])|\{%-?)\s*(?P<name>[\w./-]+)")
_NOT_WORDS = re.compile(r"`+[^`]*`+|\{\{.*?\}\}|\{%.*?%\}|<code>.*?</code>", re.DOTALL)
_LONGEST_RAW_SPAN = 500


def _escaped_shortcode(scan: Scan, found: re.Match[str]) -> int | None:
    closing = scan.next_in_paragraph(r"\*/[>%]\}\}", found.end())
    return scan.add(Syntax(found.start(), closing[1], Role.WORD)) if closing else None


def _shortcode(scan: Scan, found: re.Match[str]) -> int | None:
    closing = scan.next_match(_SHORTCODE_END, found.end())
    if closing is None:
        return None
    start, end, name = found.start(), closing[1], found["name"]
    if found["closes"]:
        return scan.add(Syntax(start, end, Role.CLOSE, Kind.BLOCK, name, nesting=-1))
    strings = seen_strings(scan.text, start, end, Escapes.NONE)
    if title := _FIRST_ARGUMENT_IS_A_TITLE.match(scan.text, start, end):
        strings = (Quoted(*title.span(1), Escapes.NONE), *seen_strings(scan.text, title.end(), end, Escapes.NONE))
    closes_itself = scan.text[start : closing[0]].rstrip().endswith("/")
    closer = None if closes_itself else scan.next_match(_SHORTCODE_CLOSER, end, name)
    if closer is None:
        return scan.add(Syntax(start, end, Role.WORD, _kind_of_single(name), strings=strings))
    # Hugo reads what lies between `{{% %}}` tags as Markdown, and passes anything else to a template as it is.
    return _pair(scan, Syntax(start, end, name=name, strings=strings), closer, is_prose=found["sign"] == "%")


def _tag(scan: Scan, found: re.Match[str]) -> int | None:
    search = scan.next_match if found.start() == scan.content_start else scan.next_in_paragraph
    closing = search(r"%\}", found.end())
    if closing is None:
        return None
    start, end, name = found.start(), closing[1], found["name"]
    closer = scan.next_match(_TAG_CLOSER, end, name)
    if name == "raw" and closer and _is_raw_span(scan, end, closer[0]):
        return scan.add(Syntax(start, closer[1], Role.WORD))
    if name in ("raw", "capture") and closer and _is_only_code(scan.text, end, closer[0]):
        return scan.add(Syntax(start, closer[1], Role.BREAK, Kind.BLOCK))
    strings = seen_strings(scan.text, start, end, Escapes.NONE)
    if _LOGIC.fullmatch(name):  # No word may cross logic, so its marks end sentences.
        return scan.add(Syntax(start, end, Role.BREAK, Kind.BLOCK, strings=strings))
    if closer is None:
        # A tag that trims the spaces around it could join a heading's sign to its words, if it moved.
        role = Role.BREAK if found[0].startswith("{%-") else Role.WORD
        return scan.add(Syntax(start, end, role, _kind_of_single(name), strings=strings))
    return _pair(scan, Syntax(start, end, name=name, strings=strings), closer, is_prose=False)


def _pair(scan: Scan, opener: Syntax, closer: tuple[int, int], is_prose: bool) -> int:
    """Read on inside a pair of tags that holds prose, and keep any other whole."""
    text, name = scan.text, opener.name
    if _CODE_NAMES.fullmatch(name) or _NAMES_A_LANGUAGE.search(text, opener.start, opener.end):
        problem = ""
    elif is_prose or _may_hold_prose(scan, name, opener.end, closer[0]):
        scan.plan(Syntax(*closer, Role.CLOSE, Kind.BLOCK, name, nesting=-1))
        return scan.add(opener._replace(role=Role.OPEN, kind=Kind.BLOCK, nesting=1))
    elif has_words(text, opener.end, closer[0]) or not has_code(text, opener.end, closer[0]):
        problem = f"what `{name}` encloses may be code, so it is not translated"
    else:
        problem = ""
    return scan.add(opener._replace(end=closer[1], role=Role.WORD, kind=Kind.BLOCK, name="", problem=problem))


def _may_hold_prose(scan: Scan, name: str, start: int, end: int) -> bool:
    """A pair that starts with another pair, as a set of tabs does, leaves the choice to each."""
    if inner := _INNER_TAG.match(scan.text, start, end):
        closer = scan.next_match(_SHORTCODE_CLOSER if inner["shortcode"] else _TAG_CLOSER, start, inner["name"])
        if closer and closer[1] <= end and not _LOGIC.fullmatch(inner["name"]):
            return True
    return bool(_PROSE_NAMES.fullmatch(name)) or reads_as_prose(scan.text, start, end)


def _kind_of_single(name: str) -> Kind:
    return Kind.SPAN if _VALUES.fullmatch(name) else Kind.BLOCK


def _is_raw_span(scan: Scan, start: int, end: int) -> bool:
    """Whether `raw` shields only code inside a sentence."""
    if end > min(scan.line_end(start), start + _LONGEST_RAW_SPAN):
        return False
    return not re.search(r"\w\s+\w", _NOT_WORDS.sub("", scan.text[start:end]))


def _is_only_code(text: str, start: int, end: int) -> bool:
    return has_code(text, start, end) and not reads_as_prose(text, start, end) and not has_sentence(text, start, end)


def _value(scan: Scan, found: re.Match[str]) -> int | None:
    closing = scan.next_in_paragraph(r"\}\}+", found.end())
    if closing is None:
        return None
    strings = seen_strings(scan.text, found.start(), closing[1], Escapes.NONE)
    return scan.add(Syntax(found.start(), closing[1], Role.WORD, strings=strings))


def _comment(scan: Scan, found: re.Match[str]) -> int | None:
    closing = scan.next_match(r"#\}", found.end())
    return scan.add(Syntax(found.start(), closing[1], Role.POINT, Kind.COMMENT)) if closing else None


TEMPLATE_RULES: list[Rule] = [
    (re.compile(r"\{\{[<%]/\*"), _escaped_shortcode),
    (re.compile(r"\{\{(?P<sign>[<%])\s*(?P<closes>/\s*)?(?P<name>\w[\w.-]*(?:/\w[\w.-]*)*)"), _shortcode),
    (re.compile(r"\{%[-+]?\s*(?P<name>[\w-]*)"), _tag),
    (re.compile(r"\{\{"), _value),
    (re.compile(r"\{#-?\s"), _comment),
]
