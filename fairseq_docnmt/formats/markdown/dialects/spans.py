"""Syntax inside a sentence: mathematics, attribute lists, icons, keys and further kinds of emphasis."""

import re

from fairseq_docnmt.formats.markdown.dialects.quoted import Escapes, seen_strings
from fairseq_docnmt.formats.markdown.dialects.scan import FILLER, Kind, Rule, Scan, Syntax
from fairseq_docnmt.text.passage import Role

_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'{}]+)"""
ATTRIBUTES = (
    rf"""\{{(?::(?:[^{{}}"\n]|"[^"\n]*"){{0,500}}|[ ]*(?:[.#][^\s{{}}]+|[\w-]+={_VALUE})"""
    r"""(?:[ ,](?:[^{}"\n]|"[^"\n]*"){0,500})?)\}"""
)
_GLUED_ATTRIBUTES = r"\{(?![{%/])[^{}\n]{1,500}\}"
_ONLY_WORDS = re.compile(r"[^\W_]{2,}[\w\s,.'’!?:-]*|[\d\s,.]*")
_GOES_ON = re.compile(r"[,.;:)]|\s[a-z]")
_MATH_CLOSERS = {"(": r"\\\)", "[": r"\\\]"}
_CRITIC_CLOSERS = {"++": r"\+\+\}", "--": r"--\}", "==": r"==\}", "~~": r"~~\}", ">>": r"<<\}"}


def _code(scan: Scan, found: re.Match[str]) -> int:
    """The parser finds code by itself. Python-Markdown lets it hold a bar in a table, so that is masked."""
    closing = scan.next_in_paragraph("(`+)", found.end(), found[0])
    if closing is None:
        return found.end()
    inside = scan.text[found.end() : closing[0]]
    for sign in re.finditer("<" if "\n" in inside else "[<|]", inside):
        scan.masks[found.end() + sign.start()] = FILLER
    return closing[1]


def _address(scan: Scan, found: re.Match[str]) -> int:
    """CommonMark would take the signs in a bare URL for emphasis."""
    scan.masks[found.start()] = re.sub(r"[\W_]", "x", found[0])
    return found.end()


def _skip(scan: Scan, found: re.Match[str]) -> int:
    return found.end()


def _word(scan: Scan, found: re.Match[str]) -> int:
    strings = seen_strings(scan.text, *found.span(), Escapes.NONE) if found[0].startswith(":") else ()
    return scan.add(Syntax(*found.span(), Role.WORD, strings=strings))


def _point(scan: Scan, found: re.Match[str]) -> int:
    strings = seen_strings(scan.text, *found.span(), Escapes.NONE)
    return scan.add(Syntax(*found.span(), Role.POINT, strings=strings))


def _icon(scan: Scan, found: re.Match[str]) -> int:
    """An icon inside a sentence stands for a word, as in "click :gear: to go on"."""
    is_word = scan.follows_word(found.start()) and _GOES_ON.match(scan.text, found.end())
    return _word(scan, found) if is_word else _point(scan, found)


def _annotation(scan: Scan, found: re.Match[str]) -> int | None:
    """In Material for MkDocs, `(1)` is the place of a note, if its block is of the class `annotate`."""
    has_notes = scan.next_match(r"""[.\s"]annotate[\s"}]""", 0)
    return _point(scan, found) if has_notes else None


def _attributes(scan: Scan, found: re.Match[str]) -> int:
    strings = seen_strings(scan.text, *found.span(), Escapes.NONE)
    return scan.add(Syntax(*found.span(), Role.BREAK, Kind.ATTRIBUTES, strings=strings))


def _bare_attribute(scan: Scan, found: re.Match[str]) -> int | None:
    return None if scan.is_mdx else _attributes(scan, found)


def _space(scan: Scan, found: re.Match[str]) -> int:
    return scan.add(Syntax(*found.span(), Role.SPACE, name="space"))


def _kramdown_extension(scan: Scan, found: re.Match[str]) -> int | None:
    closing = scan.next_match(r"\{:/\w*\}", found.end())
    return scan.add(Syntax(found.start(), closing[1], Role.POINT, Kind.COMMENT)) if closing else None


def _display_math(scan: Scan, found: re.Match[str]) -> int | None:
    is_fence = found.start() == scan.content_start and not scan.text[found.end() : found.end() + 1].strip()
    closing = (scan.next_match if is_fence else scan.next_in_paragraph)(r"\$\$", found.end())
    if closing is None:
        return None
    is_block = is_fence or (found.start() == scan.content_start and scan.line_end(closing[1]) == closing[1])
    return scan.add(Syntax(found.start(), closing[1], Role.WORD, Kind.BLOCK if is_block else Kind.SPAN))


def _bracketed_math(scan: Scan, found: re.Match[str]) -> int | None:
    """The same signs are escaped brackets when they hold plain words or a number."""
    closing = scan.next_in_paragraph(_MATH_CLOSERS[found[0][-1]], found.end())
    if closing is None:
        return None
    following = scan.next_match(re.escape(found[0]), found.end())
    if following and following[0] < closing[0] and scan.text[following[0] - 1] != "\\":
        return None
    inside = scan.text[found.end() : closing[0]]
    if _ONLY_WORDS.fullmatch(inside) and "_" not in inside and not (found[0] == "\\(" and inside.isdigit()):
        return None
    is_block = found[0].endswith("[") and found.start() == scan.content_start
    return scan.add(Syntax(found.start(), closing[1], Role.WORD, Kind.BLOCK if is_block else Kind.SPAN))


def _environment(scan: Scan, found: re.Match[str]) -> int | None:
    closing = scan.next_match(r"\\end\{([\w*]+)\}", found.end(), found[1])
    return scan.add(Syntax(found.start(), closing[1], Role.WORD, Kind.BLOCK)) if closing else None


def _doubled_sign(scan: Scan, found: re.Match[str]) -> int | None:
    """`==marked==` and `^^inserted^^` are pairs, like emphasis."""
    closing = scan.next_in_paragraph(rf"(?<=\S){re.escape(found[0])}(?!{re.escape(found[0][0])})", found.end() + 1)
    return _add_pair(scan, found.span(), closing, found[0]) if closing else None


def _critic_markup(scan: Scan, found: re.Match[str]) -> int | None:
    sign = found[0][1:]
    closing = scan.next_match(_CRITIC_CLOSERS[sign], found.end())
    if closing is None:
        return None
    if sign == "~~" and (arrow := scan.next_match("~>", found.end())) and arrow[0] < closing[0]:
        scan.plan(Syntax(*arrow, Role.BREAK))
    scan.plan(Syntax(*closing, Role.BREAK, Kind.BLOCK))
    return scan.add(Syntax(*found.span(), Role.BREAK, Kind.BLOCK))


def _labelled(scan: Scan, found: re.Match[str]) -> int:
    """The label of `:name[label]{attributes}` is prose."""
    return _add_pair(scan, (found.start(), found.start("label")), (found.end("label"), found.end()), "label")


def _add_pair(scan: Scan, opening: tuple[int, int], closing: tuple[int, int], name: str) -> int:
    scan.plan(Syntax(*closing, Role.CLOSE, name=name, strings=seen_strings(scan.text, *closing, Escapes.NONE)))
    return scan.add(Syntax(*opening, Role.OPEN, name=name))


_KEY = r"""(?:[\w-]+|"[^"\n]{1,40}"|'[^'\n]{1,40}')"""
_LABEL = r"\[(?P<label>[^\[\]\n]{1,500})\]"
BRACE_RULES: list[Rule] = [
    (re.compile(r"\{::(?:comment|nomarkdown)[^{}\n/]*\}"), _kramdown_extension),
    (re.compile(r"\{(?:\+\+|--|==|~~|>>)"), _critic_markup),
    (re.compile(rf"{ATTRIBUTES}|(?<=[)\]*_`]){_GLUED_ATTRIBUTES}"), _attributes),
    (re.compile(r"(?m)\{(?: [a-z][\w-]* |data-[\w-]+)\}(?=[ \t]*\r?$)"), _bare_attribute),
    (re.compile(r"\{[\w:-]{1,40}\}`[^`\n]+`"), _word),  # A role of MyST.
]
SPAN_RULES: dict[str, list[Rule]] = {
    "`": [(re.compile("`+"), _code)],
    "\\": [
        (re.compile(r"\\\{#[^\s{}]+\}"), _attributes),
        (re.compile(r"\\\\?[(\[]"), _bracketed_math),
        (re.compile(r"\\begin\{([\w*]+)\}"), _environment),
        (re.compile(r"\\(?:eq)?ref\{[^{}\n]*\}"), _word),
        (re.compile(r"(?<=\w)\\ (?=\w)"), _space),  # pymdownx's no-break space.
        (re.compile(r"\\[!-/:-@\[-`{-~]"), _skip),
    ],
    "$": [
        (re.compile(r"\$\$"), _display_math),
        (re.compile(r"\$`[^`\n]+`\$|\$\{\{[^{}\n]*\}\}|\$\{[^{}\n]*\}(?![^$\n]{0,200}\S\$)"), _word),
        (re.compile(r"\$(?![\s$])(?:[^$`\n\\]|\\.){1,500}(?<!\s)\$(?!\w)"), _word),
    ],
    ":": [
        (re.compile(r"://[^\s<>()\[\]{}`|\\&\"']*[^\W_]"), _address),
        (
            re.compile(
                rf"(?<![^\W_])(?<!::):(?:\d?[a-z][\w+-]{{0,80}}|[+-]1|100|1234):(?:{_GLUED_ATTRIBUTES})?(?![^\W_])"
            ),
            _icon,
        ),
        (re.compile(rf"(?<![\w:])::?[a-z][\w-]{{0,40}}{_LABEL}(?:{_GLUED_ATTRIBUTES})?"), _labelled),
        (re.compile(rf"(?<![\w:])::?[a-z][\w-]{{0,40}}{_GLUED_ATTRIBUTES}"), _word),
    ],
    "[": [
        (re.compile(r"""\[\[[^\[\]\n]{1,200}\]\](?![(\[])|\[=+ ?[\d./%]+(?: "[^"\n]*")?\](?:\{[^{}\n]*\})?"""), _word),
    ],
    "(": [
        (re.compile(r"(?<=\])\([^\s(){}<>`]*\)"), _skip),
        (re.compile(r"\(\d{1,2}\)"), _annotation),
    ],
    "&": [(re.compile(r"(?i)&#(?:xfeff|65279|x200b|8203);\w*"), _word)],  # It hides a word from a program.
    "+": [(re.compile(rf"\+\+{_KEY}(?:\+{_KEY}){{0,8}}\+\+"), _word)],
    "=": [(re.compile(r"(?<![\w=])==(?=[^\s=])"), _doubled_sign)],
    "^": [
        (re.compile(r"(?<![\w^])\^\^(?=[^\s^])"), _doubled_sign),
        (re.compile(r"(?<!\[)\^(?:[^\s^\[\]\\]|\\ ){1,40}\^"), _word),
    ],
    "~": [(re.compile(r"(?<=[\w)\]])~(?:[^\s~\[\]\\]|\\ ){1,40}~(?!~)"), _word)],
}
"""By the sign that they start with."""
