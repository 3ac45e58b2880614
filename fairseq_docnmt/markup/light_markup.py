"""Markdown and reStructuredText inside a message. Their signs become marks, and the words of a link stay text."""

import re
from collections.abc import Iterator

from fairseq_docnmt.text.passage import MARK, MARKS, Passage, Role

_Span = tuple[int, int, Role, str]

_ROLE = r":[A-Za-z][\w+.-]{0,30}(?::[\w+.-]{1,30}){0,2}:"
_ROLES_OF_PROSE = (":guilabel:", ":menuselection:", ":emphasis:", ":strong:", ":dfn:")
_TARGET = r"""\((?:<[^<>]{0,2000}>|(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?:\s+(?:"[^"]{0,300}"|'[^']{0,300}'))?\)"""
_LINKS = re.compile(
    "|".join(
        [
            r"``.{1,500}?``",
            rf"(?<![\w`])(?P<role>{_ROLE})?`(?P<words>[^`\s][^`]{{0,500}})`(?P<underscores>__?(?!\w))?",
            rf"(?<![\w\]\\])(?P<opening>!?\[)(?P<text>(?:[^\[\]]|\[[^\[\]]{{0,200}}\]){{0,500}})"
            rf"(?P<closing>\](?:{_TARGET}|\[[\w .:/#`()-]{{0,100}}\](?![\[\w])))",
            r"(?P<kept>\[\^[\w-]{1,40}\]|\[(?:\d{1,3}|#[\w-]{0,40}|\*)\]_(?!\w)|(?<![\w|])\|\w[\w.-]{0,40}\|_{0,2}(?![\w|]))",
        ]
    ),
    re.DOTALL,
)
_WORDS_AND_TARGET = re.compile(r"(?s)[^<>]*[^\s<>](?P<target>\s*<[^<>]+>)")
_LINE_START = rf"(?:^|(?<=[{Role.SPACE.value}{Role.BREAK.value}]))"
_BLOCK_SIGNS = re.compile(
    rf"{_LINE_START} {{0,8}}(?:#{{2,6}}|#(?= [A-Z])|\*|\.\. [\w-]{{1,30}}::) +(?=[^\s*#])|(?<![:\s])\s?::(?=[\s\x05\x06]*$)"
)
_DELIMITER = re.compile(r"\*+|_+|~~+")
_OPENS_BEFORE = re.compile(rf"""[\w{MARKS}"“«'‘(\[¿¡*~$€£]""")
_NAME_IN_UNDERSCORES = re.compile(r"__(?:[a-z]\w*|[A-Z][A-Z_\d]*)__")
_LONGEST_DELIMITER = 3
_SIGNS = re.compile(r"[*`\[\]]|(?<![^\W_])_|_(?![^\W_])|~(?=~)")
_LINK, _INTERPRETED = "[", "`"


def links_and_roles(passage: Passage) -> list[_Span]:
    """Find the markup that may hold a URL or look like a tag, and so must be marked before those."""
    if not re.search(r"[`\[|#*]|::", passage.text):
        return []
    links = list(_links(passage, 0, len(passage.text)))
    signs = [(*found.span(), Role.BREAK, found[0].strip()) for found in _BLOCK_SIGNS.finditer(passage.shape())]
    spans, done = [], 0
    for span in sorted([*links, *signs], key=lambda span: span[0]):
        if span[0] >= done:
            spans.append(span)
            done = span[1]
    return spans


def _links(passage: Passage, start: int, end: int) -> Iterator[_Span]:
    for found in _LINKS.finditer(passage.text, start, end):
        if found["kept"]:
            yield *found.span(), Role.POINT if found[0][0] == "[" else Role.WORD, found[0]
        elif found["opening"]:
            yield from _markdown_link(found, passage)
        elif found["role"] or found["underscores"]:
            yield from _interpreted_text(found, passage)


def _markdown_link(link: re.Match[str], passage: Passage) -> Iterator[_Span]:
    is_reference = link["closing"].endswith("]")
    has_words = bool(re.search(rf"[^\W\d_]|[{MARKS}]", link["text"]))
    if not _can_be_one_mark(link["closing"], passage) or (is_reference and not has_words):
        return
    # The words of `[words][]` name its target.
    if not has_words or link["closing"] == "][]":
        if _can_be_one_mark(link[0], passage):
            yield *link.span(), Role.WORD, link[0]
        return
    yield *link.span("opening"), Role.OPEN, _LINK
    yield from _links(passage, *link.span("text"))
    yield *link.span("closing"), Role.CLOSE, _LINK


def _interpreted_text(found: re.Match[str], passage: Passage) -> Iterator[_Span]:
    """A role or a reference has words to translate if it names its target apart from them."""
    start, end = found.span("words")
    if with_target := _WORDS_AND_TARGET.fullmatch(found.string, start, end):
        end = with_target.start("target")
    if not _can_be_one_mark(found[0], passage):
        return
    if (with_target and found.string[end].isspace()) or found["role"] in _ROLES_OF_PROSE:
        yield found.start(), start, Role.OPEN, _INTERPRETED
        yield end, found.end(), Role.CLOSE, _INTERPRETED
    else:
        yield *found.span(), Role.WORD, MARK.sub(" ", found[0])


def _can_be_one_mark(text: str, passage: Passage) -> bool:
    """Whether its marks are only placeholders and plain line breaks. A file's writer must find the others."""
    marks = [passage.marks[mark] for mark in MARK.findall(text)]
    return all(mark.role is Role.WORD or (mark.role is Role.SPACE and not mark.name) for mark in marks)


def emphasis(passage: Passage) -> list[_Span]:
    """Find the pairs of `*`, `**`, `_`, `__` and `~~`, in a passage whose code and URLs are marks."""
    text, spans = passage.text, list[_Span]()
    waiting: dict[str, list[tuple[int, int]]] = {"*": [], "_": [], "~": []}
    for run in _DELIMITER.finditer(text):
        start, end = run.span()
        before, openings = text[start - 1 : start], waiting[run[0][0]]
        if end - start > _LONGEST_DELIMITER or before == "\\":
            continue
        if openings and not before.isspace() and not text[end : end + 1].isalnum():
            while openings and start < end:
                first, last = openings.pop()
                length = min(last - first, end - start)
                spans += _pair(passage, last - length, start, length)
                openings += [(first, last - length)] if last - first > length else []
                start += length
        elif not before.isalnum() and _OPENS_BEFORE.match(text, end):
            openings.append((start, end))
    return sorted(spans, key=lambda span: span[0])


def _pair(passage: Passage, opening: int, closing: int, length: int) -> list[_Span]:
    text, end = passage.text, closing + length
    if passage.syntax != "markdown" and _NAME_IN_UNDERSCORES.fullmatch(text, opening, end):
        return [(opening, end, Role.WORD, text[opening:end])]
    name = text[closing:end]
    return [(opening, opening + length, Role.OPEN, name), (closing, end, Role.CLOSE, name)]


def with_one_ending(translation: str, passage: Passage) -> str:
    """Remove the colon or stop that a model puts before the `::` that announces a literal block."""
    for mark in MARK.finditer(translation):
        if passage.marks[mark[0]].name == "::":
            return re.sub(r"(?:\s?[:.])?\Z", "", translation[: mark.start()], count=1) + translation[mark.start() :]
    return translation


def without_new_signs(translation: str, source: str, passage: Passage) -> str:
    """In a message with such markup, remove the signs of the model's own, which would pair with the author's."""
    names = {passage.marks[mark].name[:1] for mark in MARK.findall(source) if passage.marks[mark].role is Role.OPEN}
    if passage.syntax != "markdown" and names.isdisjoint("*_~[`"):
        return translation
    return _SIGNS.sub(lambda sign: sign[0] if sign[0] in source else "", translation)
