"""Telling a string that people read from one that programs read."""

import re

import regex

_LONGEST_NAME = 200
"""A longer string is not tried against the patterns for names and formats, some of which take quadratic time."""
_LETTER = regex.compile(r"\p{L}")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}|[%$]?\{[\w.]*\}|<%[^<>]*%>|%[-_0^]?[A-Za-z](?![A-Za-z])")
_TOKEN_FOR_PROGRAMS = re.compile(
    r"""(?x)
      (?:[a-z][\w+.-]*://|mailto:|tel:|data:|urn:|www\.).*      # an address
    | [\w.+-]+@[\w.-]+
    | (?:~|\.{1,2})?/.* | [A-Za-z]:\\.* | [a-z\d@.-]+(?:/[\w.*-]*){2,}  # a path
    | (?:application|audio|font|image|text|video)/[\w.+*-]+
    | [\w@/\\*-]*(?:\.[\w/-]+)*\.[A-Za-z_][\w-]+                # a file, a host or a dotted key
    | [\w.-]*_[\w.-]* | [a-z]{2,}(?:[A-Z][a-z\d]*)+             # an identifier
    | [a-z]+(?::{1,2}[\w.-]+)+ | (?:[:.$]|--?|@:?)[A-Za-z][\w.-]*
    | [a-z]{2}-[A-Z][A-Za-z]{1,3}                               # a locale
    | \#[\w-]+ | (?=.*\d)[\dA-Fa-f-]{7,} | (?a:[\w+/=]{40,})      # a colour, an anchor or a digest
    | [v^~]?\d+(?:\.[\dx]+)+(?:[-+][\w.]+)?                     # a version
    | -?[\d.]+(?:px|r?em|pt|v[hw]|ms) | \d{4}-\d\d-\d\dT[\d:.+Z-]+
    | \^.* | true | false | null | ltr | rtl | (?i:utf-?\d+|iso-8859-\d+|windows-125\d)
    """
)
_CALL_FOR_PROGRAMS = re.compile(r"(?:rgba?|hsla?|var|calc|url|\$t)\([^()]*\)|\^.*\$")
_DATE_FIELD = r"(?:Y+|y+|M+|Do|D+|d+|E+|H+|h+|m+|s+|S+|L+|Z+|[TaAz])"
_DATE_PATTERN = regex.compile(
    rf"(?=.*(?:YY|yy|MM|DD|\bdd|HH|:mm|\bLL|EEE|M/d|d/M))(?:{_DATE_FIELD}|\[[^\]]*\]|'[^']*'|\W)++"
)
_TIME_DIRECTIVES = re.compile(r"%[-_0^]?[A-Za-z](?:[ ,.:/-]{0,2}%[-_0^]?[A-Za-z])*(?![A-Za-z])")
_ONLY_IN_TIMES = re.compile(r"(?<![\d%])%[-_0^]?[aAbBHIMYy](?![A-Za-z])")
_KEY_FOR_PROGRAMS = re.compile(
    r"^(?i:key|type|kind|colou?r|layout|align|dir|direction|locale|lang|path|route|src|target|font|format)$"
    r"|(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:id|slug|icon|class_?name|css_?class|variant|href|url|time_?zone)$"
)
_NAMES_FOR_PROGRAMS = re.compile(r"[a-z][a-z\d-]*|[\w-]+/[\w/-]+|(?:[a-z\d-]+ )*[a-z]+-[a-z\d-]+")
_SENTENCE = regex.compile(r"\p{Lu}\p{Ll}*[,'’]?\p{Ll}*(?: \S+)+[.!?…]|\p{Lu}\p{Ll}+(?: \p{L}+[,.]?){2,}|\p{Lo}{4}.*")


def is_prose(text: str, key: str = "") -> bool:
    """Whether a string has words, and is no address, path, identifier, colour, date or format."""
    text = text.strip()
    if _LONE_SURROGATE.search(text) or not _LETTER.search(_PLACEHOLDER.sub("", text)):
        return False
    is_one_token = len(text.split()) == 1
    if len(text) > _LONGEST_NAME:
        return not (is_one_token and text.isascii())
    if is_one_token and _TOKEN_FOR_PROGRAMS.fullmatch(text):
        return False
    if _CALL_FOR_PROGRAMS.fullmatch(text) or _DATE_PATTERN.fullmatch(text):
        return False
    # A label is often its own key, as in `"type": "type"`.
    return key.lower().endswith(text) or not (_KEY_FOR_PROGRAMS.search(key) and _NAMES_FOR_PROGRAMS.fullmatch(text))


def is_sentence(text: str) -> bool:
    """Whether a string reads as a sentence, which no setting does."""
    return bool(_SENTENCE.fullmatch(" ".join(text.split())))


def time_directives(text: str) -> list[re.Match[str]]:
    """Return the runs of strftime's directives in a string such as `%B %d at %H:%M`."""
    return list(_TIME_DIRECTIVES.finditer(text)) if _ONLY_IN_TIMES.search(text) else []
