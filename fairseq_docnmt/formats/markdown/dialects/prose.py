"""Telling prose from code, where a page's syntax does not say which it holds."""

import regex

_SAMPLE = 2000
_NEITHER = regex.compile(
    r"(?s)```.*?(?:```|\Z)|`[^`\n]*`|\{\{[<%].*?(?:\}\}|\Z)|\]\([^()\s]*\)|\w+://\S+|(?m:^[ \t]*#+ [^\n]*\n(?=\s*\S))"
)
_CODE_SIGNS = regex.compile(r"[{}=]|;\s*$|\w\(|\s--?\p{L}|^\s*(?:[$/]|[a-z_][\w.-]*:(?:\s|$))|-->|->>")
_LIKE_A_SENTENCE = regex.compile(
    r"^[\W\d_]*(?:\p{Lu}\p{Ll}+(?![\w.-]\w)|\p{Lu}[ '’]\p{Ll}|\p{Lo}{2})|(?:\b\p{L}+,? ){5}|\p{L} \p{L}+[.!?]\W*$"
)
_SENTENCE = regex.compile(r"\b\p{Lu}\p{Ll}*(?:,?\s+[\p{L}'’-]+){3,40}[.!?](?!\w)|\p{Lo}{6}[。！？]")
_WORDS = regex.compile(r"\b\p{L}{2,}(?:,?\s+\p{L}+){3}|\p{Lo}{6}")
_TEMPLATE_OR_TAG = regex.compile(r"\{[{%].*?[%}]\}|<[^<>]*>")
_LETTER = regex.compile(r"\p{L}")


def reads_as_prose(text: str, start: int, end: int) -> bool:
    """Whether most of a range's first lines are prose. Fenced code, tags and addresses count for neither side."""
    lines = _first_lines(text, start, end)
    prose = [line for line in lines if _LIKE_A_SENTENCE.search(line) and not _CODE_SIGNS.search(line)]
    return len(prose) >= 0.6 * len(lines)


def has_code(text: str, start: int, end: int) -> bool:
    """Whether a range starts with code that is not fenced."""
    return any(map(_CODE_SIGNS.search, _first_lines(text, start, end)))


def _first_lines(text: str, start: int, end: int) -> list[str]:
    sample = _NEITHER.sub(" ", text[start : min(end, start + _SAMPLE)])
    sample = _TEMPLATE_OR_TAG.sub(" ", sample)
    return [line for line in sample.splitlines() if _LETTER.search(line)]


def has_sentence(text: str, start: int, end: int) -> bool:
    return bool(_SENTENCE.search(text, start, min(end, start + _SAMPLE)))


def has_words(text: str, start: int, end: int) -> bool:
    """Whether four words stand in a row."""
    return bool(_WORDS.search(text, start, end))
