"""Spelling a translation in Markdown, so that none of its text becomes markup in any dialect.

A sign that would be markup is written as an entity. Dialects differ on which signs a backslash escapes, and inside
HTML it escapes none.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.markdown.events import events_of
from fairseq_docnmt.text.passage import MARK, MARKS, Expand, Passage, Role

_SIGNS = re.compile(
    rf"""(?x)
      [`{{<|] | \\(?![^\W_]) | \\(?=begin|ref|eqref) | &(?=\#|\w+;|\w*[{MARKS}]|\w*$)
    | (?<![ ])\* | \*(?![ ]) | (?<![^\W_])_ | _(?![^\W_])
    | =(?==) | \+(?=\+\w) | (?<!\S)\#(?=\#*\s*$) | !(?=[{MARKS}])
    | :(?=//) | (?<=\bwww)\. | (?<!\w):(?=[\w+-]+:) | (?<!\w):(?=[^\W\d]) | :(?=[a-z][\w-]*\[)
    """
)
_MATHEMATICS = re.compile(r"\$(?!\s)[^$]*(?<!\s)\$")
_INERT_BRACKETS = re.compile(rf"(?<![!\[\]{MARKS}])\[(?![\^!=@])([^\[\]{MARKS}]{{2,}}|\d)\](?![(\[\]:{{{MARKS}])")
_BLOCK_START = re.compile(
    r"\s*(?:\d{1,9}(?P<number>[.)])(?=\s|$)|(?P<sign>[#>+*=:^\[-]|!(?=!)|\?(?=\?)|/(?=//)|;(?=-)|[ie](?=[mx]port\s)))"
)
_LINE_START = re.compile(r"(?:\n|^\s*[-*+|#])[ \t>]*$")
_NEIGHBOURS = re.compile(f"(?=([{MARKS}]{{2}}))")
_ZERO_WIDTH_SPACE = "&#8203;"
_NAMED_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_EMPHASIS = ("Emphasis", "Strong", "Strikethrough")
_NO_FIT = Finding(
    "tags-do-not-fit", "Markdown cannot put its emphasis on the translation, so the text is left as it was"
)


def write_markdown(passage: Passage, expand: Expand, may_define: Callable[[str], bool]) -> str | Finding:
    """Spell the translation, and parse it again, since CommonMark's emphasis depends on the signs around it.

    `may_define` says whether words in square brackets would be a link.
    """
    marks = dict.fromkeys(MARK.findall(passage.text + passage.translation))
    markup = {mark: expand(passage.marks[mark].markup) for mark in marks}
    wanted = _emphasis_in(passage, _escaped(passage, passage.text, markup, may_define), markup)
    escaped = _escaped(passage, passage.translation, markup, may_define)
    # Underscores do not work inside a word, where asterisks do.
    with_asterisks = {mark: text if text.strip("_") else text.replace("_", "*") for mark, text in markup.items()}
    for spelling in (markup, with_asterisks):
        if _emphasis_in(passage, escaped, spelling) == wanted:
            return _spelled(passage, escaped, spelling)
    return _NO_FIT


def _spelled(passage: Passage, escaped: str, markup: dict[str, str]) -> str:
    """Put the markup in. A link whose text is still its label does not say that twice."""
    spelling = {ord(mark): text for mark, text in _kept_apart(passage, escaped, markup).items()}
    for found in MARK.finditer(escaped):
        mark = passage.marks[found[0]]
        if mark.role is Role.OPEN and mark.name == "Link" and markup.get(mark.partner, "").startswith("]["):
            words = escaped[found.end() : escaped.find(mark.partner, found.end())].translate(spelling)
            spelling[ord(mark.partner)] = markup[mark.partner].replace(f"][{words}]", "][]", 1)
    return escaped.translate(spelling)


def _kept_apart(passage: Passage, escaped: str, markup: dict[str, str]) -> dict[str, str]:
    """Keep markup that has moved from joining its new neighbour, or from starting a block."""
    markup, first = dict(markup), escaped.lstrip()[:1]
    if first != passage.text.lstrip()[:1] and markup.get(first, "").startswith(("#", "<!", "<?", "$$", "```")):
        markup[first] = _ZERO_WIDTH_SPACE + markup[first]
    for found in _NEIGHBOURS.finditer(escaped):
        left, right = found[1][0], found[1][1]
        if markup[left][-1:] + markup[right][:1] in ("``", "$$", "]["):
            markup[left] += "" if found[1] in passage.text else " "
    return markup


def _escaped(passage: Passage, text: str, markup: dict[str, str], may_define: Callable[[str], bool]) -> str:
    """Return marked text with an entity for each sign that could be read as markup."""
    text = re.sub(r"[\r\n]", " ", text)
    places = {found.start() for found in _SIGNS.finditer(text)}
    for sign in _signs_to_escape(passage, text, markup):
        places.update(found.start() for found in re.finditer(re.escape(sign), text))
    brackets = {found.start() for found in re.finditer(r"[\[\]]", text)}
    for found in _INERT_BRACKETS.finditer(text):
        if not may_define(found[1]):
            brackets -= {found.start(), found.end() - 1}
    places |= brackets
    line_starts = [0]
    for mark in MARK.finditer(text):
        if passage.marks[mark[0]].role in (Role.SPACE, Role.BREAK) and _LINE_START.search(markup[mark[0]]):
            line_starts.append(mark.end())
        if markup[mark[0]].endswith("]") and text.startswith(("(", ":"), mark.end()):
            places.add(mark.end())
    for line_start in line_starts:
        if start := _BLOCK_START.match(text, line_start):
            is_inert = start["sign"] == "[" and start.end() - 1 not in brackets and "TOC" not in text
            places.update([] if is_inert else [start.end() - 1])
    characters = list(text)
    for place in places:
        characters[place] = _NAMED_ENTITIES.get(text[place]) or f"&#{ord(text[place])};"
    return "".join(characters)


def _signs_to_escape(passage: Passage, text: str, markup: dict[str, str]) -> Iterator[str]:
    """Yield the signs that the source escapes, and those that are markup in pairs, if the text has gained any."""
    spelled = {passage.text[place] for place in passage.spelling}
    for sign in "$~^#@":
        has_gained = text.count(sign) > max(1, passage.text.count(sign))
        makes_a_pair = sign in "$~^" and (has_gained or any(sign in each for each in markup.values()))
        if sign in spelled or makes_a_pair or (sign == "$" and _MATHEMATICS.search(text)):
            yield sign


def _emphasis_in(passage: Passage, escaped: str, markup: dict[str, str]) -> Counter[tuple[str, ...]]:
    """Count each emphasis and link, with all that encloses it. Other markup is reduced to what its neighbours see."""
    reduced = {}
    for character, text in markup.items():
        mark = passage.marks[character]
        if mark.name in _EMPHASIS and mark.role in (Role.OPEN, Role.CLOSE):
            reduced[ord(character)] = text[: len(text) - len(text.lstrip("*_~"))] + "%" * bool(text.strip("*_~"))
        elif mark.name == "Link" and mark.role in (Role.OPEN, Role.CLOSE):
            reduced[ord(character)] = "[" if mark.role is Role.OPEN else "](x)"
        else:
            reduced[ord(character)] = re.sub(r"[^\w\s]|_", "%", re.sub(r"\s", " ", text[:1] + text[-1:]))
    found, path = Counter[tuple[str, ...]](), list[str]()
    for event in events_of("x " + escaped.translate(reduced)):
        if event.kind == "Start":
            path.append(event.name)
            found[tuple(path)] += 1
        elif event.kind == "End":
            path.pop()
    return found
