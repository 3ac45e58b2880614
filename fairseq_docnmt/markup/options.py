"""The options of a command, such as `--out=FILE` and `-v`, in a sentence or in the first column of a help text."""

import re
from dataclasses import replace

from fairseq_docnmt.text.passage import MARKS, Passage, Rewriting, Role

_IN_A_VALUE = rf"""[^\s"'’”»`()\[\]<>;{MARKS}]"""
_VALUE = rf"""(?:'[^'\s]{{0,80}}'|"[^"\s]{{0,80}}"|<[^<>\s]{{1,40}}>|{_IN_A_VALUE}{{1,200}}(?<![.,:!?]))"""
_NAME = r"[A-Za-z\d]*(?:[-_.][A-Za-z\d]+)*"
_LONG = rf"--(?:\[no-?\])?[a-z\d]{_NAME}(?:-(?=[<\[{{]))?"
_LETTER = r"-(?:[B-HJ-Zb-z]|[aAI](?![ '’]\w)|[AI](?= (?:[A-Z]{2}|option|is\b))|(?<=\[-)[AI])"
# A dash before a plain word is mostly a slip, a bullet or a speaker's, so more must show that the word is an option.
_WORD_OF_OPTIONS = "|".join(
    [
        rf"(?<=\S )-(?:a|[b-df-hj-np-tv-xz]{{2,8}}|[a-z]+[A-Z\d]{_NAME}|W(?:all|error|extra)|[a-zW]+(?:-[a-z\d]+){{2,}})",
        rf"""(?<=[\["“‘'`|]|option |flag |(?:^|[{MARKS}]) {{2,16}})-[a-z]{_NAME}""",
        rf"""-[A-Za-z]{_NAME}(?==|['’"”]? (?:option|flag|switch)\b)""",
    ]
)
_START = rf"""(?=-)(?<![^\s(\[{{"“«‘'`|/,{MARKS}])(?<!\w["']|(?<!-\w?)\w,)"""
_CLOSES_AN_ASIDE = r"[ ,][^-]{0,80}\w--?(?![\w-])"
_END = (
    rf"(?![\w-]|['’]\w|\.\w|{_CLOSES_AN_ASIDE})(?:\[={_VALUE}\]|={_VALUE}?| ?<[a-z][\w-]{{0,30}}>(?![^<>]{{0,200}}</))?"
)
OPTION = rf"{_START}(?:{_LONG}|{_LETTER}|{_WORD_OF_OPTIONS}){_END}"
"""A pattern for the `regex` module. A dash between words has spaces on both sides, or on neither."""

_LINE_BREAKS = Role.SPACE.value + Role.BREAK.value
_UNSPACED = rf"[^\s{Role.OPEN.value}{Role.CLOSE.value}{_LINE_BREAKS}]"
_FURTHER = rf"(?: {{1,2}}-{_UNSPACED}{{1,80}}| [<\[{{A-Z|]{_UNSPACED}{{0,60}}| [a-z]{{1,12}}(?=  |{Role.BREAK.value}))"
_COLUMN = re.compile(
    rf"(?:^|(?<=[{_LINE_BREAKS}]))(?: {{2,16}}--?[\w?\[]| ?--?[a-z]| ?-[A-Z](?:[A-Z]|(?![\w'’]| [a-z])))"
    rf"{_UNSPACED}{{0,80}}{_FURTHER}{{0,8}}(?<![.!?])(?:(?P<spaces> {{2,80}}(?=\S))|(?={Role.BREAK.value}))"
)
_TABS = ("\t", "\\t")
_SYNOPSIS = re.compile(
    rf"(?:^|(?<=[{_LINE_BREAKS}]))(?:[^:{_LINE_BREAKS}]{{1,20}}: )? {{0,80}}"
    rf"(?P<synopsis>(?:(?:[a-z][\w.-]{{0,40}}|{Role.WORD.value}) ){{0,4}}(?P<arguments>[-\[(<][^\x02-\x06]{{1,400}}))(?![^{_LINE_BREAKS}])"
)
_OPTIONAL = re.compile(r"\[--?\w|\(--?[\w-]+ ?\||\[<?(?i:options?)\b")
_BRACKETED = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|<[^<>]*>")
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_A-Z]\w")


def with_help_marked(passage: Passage) -> Passage:
    """Make breaks of the synopses and columns of a help text. Any other passage is returned as it is."""
    marked = passage.marking(_synopses(passage))
    marked = marked.marking(_option_columns(marked))
    return passage if marked is passage else replace(marked, rewriting=Rewriting(passage, str))


def _synopses(passage: Passage) -> list[tuple[int, int, Role, str]]:
    """Find the lines that show how a command is called, such as `git add [-n | --all] <file>...`."""
    spans = []
    for found in _SYNOPSIS.finditer(passage.shape()) if _OPTIONAL.search(passage.text) else ():
        outside, removed = found["arguments"], 1
        while removed:
            outside, removed = _BRACKETED.subn("", outside)
        if _OPTIONAL.search(found["arguments"]) and not _PLAIN_WORD.search(outside):
            spans.append((*found.span("synopsis"), Role.BREAK, ""))
    return spans


def _option_columns(passage: Passage) -> list[tuple[int, int, Role, str]]:
    """Find the options that start a line of help, with the spaces that align their descriptions."""
    spans = []
    for found in _COLUMN.finditer(passage.shape()) if "-" in passage.text else ():
        if found["spaces"] or passage.marks[passage.text[found.end()]].typed in _TABS:
            spans.append((*found.span(), Role.BREAK, ""))
    return spans
