"""Finding what must come through a translation unchanged, and making marks of it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import regex

from fairseq_docnmt.formats.xml_reading import is_entity
from fairseq_docnmt.markup.icu_syntax import has_branches
from fairseq_docnmt.markup.light_markup import emphasis, links_and_roles
from fairseq_docnmt.markup.options import OPTION
from fairseq_docnmt.text.passage import MARK, MARKS, MAX_NESTING, Passage, Role
from fairseq_docnmt.text.placeholders import BRACES, PRINTF, TEMPLATE

_URL_CHARACTER = rf"""[^\s<>"`«»“”()\p{{Han}}\u3000-\u30ff\uff00-\uffef{MARKS}]"""
_AFTER_A_FRENCH_COLON = r"(?i:les?|la|une?|des|du|ce|il|elle|je|nous|vous) \w|\w{1,2}['’]\w\w"
_APP_PLACEHOLDERS = [
    r"(?<![\w%])%(?!(?:hh|ll|[hlz])?[diuf]%%)[A-Za-z_][\w.-]{1,63}%(?![\w(])",  # Symfony
    r"%<\w{1,64}>[-+#0]?[\d.]{0,6}[a-z]?|#\{[\w.@]{1,64}\}",  # Ruby
    r"(?<![^\s(]):[a-z][a-z\d_+-]{1,40}:(?![^\s).,!?])",  # An emoji's name
    rf"""(?<![^\s(\[{{"“«‘'/|=#$€£~>{MARKS}-]):(?!{_AFTER_A_FRENCH_COLON})[A-Za-z][A-Za-z\d_]++(?![À-ɏ])""",  # Laravel
    r"\$t\((?:[^()]|\([^()]{0,200}\)){1,300}\)",  # i18next
    r"""@(?:\.[a-z]{1,20})?:(?:\([\w.-]{1,200}\)|\{'[^{}']{1,200}'\}|\w+(?:[.-]\w+)*)|\{'[^']{1,40}'\}""",  # vue-i18n
    r"\{ ?(?:\$|-(?=[a-z]))[\w.-]{1,64} ?\}|\{ \w{1,64} \}",  # Fluent and Angular
    r"\{\w{1,64}, ?(?:(?:number|date|time|spellout|ordinal|duration), ?[^{}]{1,200}|-?\d{1,3}(?::[^{}]{1,40})?)\}",
]
_DATE_FIELD = r"(?<![\w%])%[-_^]?[A-Za-z](?![A-Za-z])"
_WORDS = "|".join(
    [
        TEMPLATE,
        *_APP_PLACEHOLDERS,
        OPTION,
        rf"(?<![\w.+-])(?:[a-zA-Z][a-zA-Z0-9+.-]{{1,20}}://|www\.|mailto:)(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\))++",
        r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
        r"(?<![\w@])@[A-Za-z]\w{1,63}(?:-\w+)*",
        r"``.{1,500}?``|`[^`\s][^`']{0,500}`",
        rf"(?<!\d){PRINTF}|(?<=\d)%[sd@](?![\w'’])|%%|%#@\w+@|%\{{\w+\}}|%[A-Z_]{{2,}}%|(?<!\d)%[1-9](?![\d.,]?\d)",
        _DATE_FIELD,
        rf"\$?{BRACES}|\$\(\w+\)|(?<![\w$])\$[A-Za-z_]\w*\$?",
        r"&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});|(?<![\w&])&[a-z]\w{2,}",
    ]
)
_EMOJI = r"(?:(?![©®™‼⁉↔-↪])(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[0-9#*]\ufe0f?\u20e3)\X)++"
_TAG = r"<(?P<closes>/)?(?P<name>\p{L}[\w:-]{0,63}|\d{1,2}(?=/?>))(?P<rest>[\s/][^<>]{0,500})?>"
_SPANS = regex.compile(f"(?P<word>{_WORDS})|(?P<emoji>{_EMOJI})|{_TAG}", regex.DOTALL)
_MAY_HOLD_SPANS = re.compile(r"[{@`%$&<*_|#\[~\u20e3-\U0010ffff]|:[/:A-Za-z]|www\.|-(?<!\w-)[\w?]")
_SIGN_OR_NAME = regex.compile(r"[\p{S}{}\\]|\b[\p{Lu}µμ]\w*")
_END_OF_A_SENTENCE = ".,;:!?'’*_]…"
_VOID_TAGS = {"img", "input", "wbr"}
_BREAKING_TAGS = {"br", "hr", "p", "li", "ul", "ol", "div"}

_LINE_BREAKS = re.compile("\x05[\\s\x02-\x05]*")
_WORDLESS_PAIR = re.compile("\x02[^\\w\x01\x02\x03\x06]*\x03")
_FOOTNOTE = re.compile("(?:(?<=[^\\W\\d]{4})|(?<=[.,;:!?)]))\x02\\[?[\\d,–-]{1,12}\\]?\x03(?!\\w)")
_FORMULA = re.compile("(?<!\\w)(?:\\w{1,3}\x02[\\d+−-]{1,4}\x03)+\\w{0,3}(?!\\w)")


def protect(passage: Passage) -> Passage:
    """Make marks of the URLs, addresses, placeholders, options, code, emoji and markup that the passage has as text."""
    if may_hold_spans(passage.text):
        for find in (links_and_roles, _spans, emphasis):
            passage = passage.marking(list(find(passage)))
    return passage


def may_hold_spans(text: str) -> bool:
    """A quick test, which most text fails."""
    return bool(_MAY_HOLD_SPANS.search(text))


def protect_characters(passage: Passage, characters: Collection[str]) -> Passage:
    """Make marks of the signs among these characters, and of the names that hold any of them."""
    spans = []
    for found in _SIGN_OR_NAME.finditer(passage.text):
        if any(character in characters for character in found[0]):
            spans.append((found.start(), found.end(), Role.WORD, found[0]))
    return passage.marking(spans)


def settle_marks(passage: Passage) -> Passage:
    """Give each mark its final role, and make one mark of each pair that holds nothing to translate."""
    if not passage.marks:
        return passage
    passage = _with_line_breaks_settled(_paired(passage))
    passage = _merged(_merged(passage, _FOOTNOTE, Role.POINT), _FORMULA, Role.WORD)
    while _WORDLESS_PAIR.search(passage.shape()):
        passage = _merged(passage, _WORDLESS_PAIR, Role.POINT)
    return passage


def _paired(passage: Passage) -> Passage:
    """Tell each tag its partner. A tag that has none, or whose pair crosses another, becomes a break."""
    marks, waiting = dict(passage.marks), list[str]()
    tags = [tag for tag in MARK.findall(passage.text) if marks[tag].role in (Role.OPEN, Role.CLOSE)]
    for tag in tags:
        if marks[tag].role is Role.OPEN:
            waiting = [*waiting[1 - MAX_NESTING :], tag]
        elif opening := next((other for other in reversed(waiting) if marks[other].name == marks[tag].name), None):
            marks[tag], marks[opening] = marks[tag]._replace(partner=opening), marks[opening]._replace(partner=tag)
            del waiting[waiting.index(opening) :]
    for tag in tags:
        if not marks[tag].partner:
            marks[tag] = marks[tag]._replace(role=Role.BREAK)
    return replace(passage, marks=marks)


def _with_line_breaks_settled(passage: Passage) -> Passage:
    """A line break without a name ends its sentence, unless the next word is in lower case."""
    marks, shape = dict(passage.marks), passage.shape()
    for found in _LINE_BREAKS.finditer(shape):
        breaks = [passage.text[place] for place in range(*found.span()) if shape[place] == Role.SPACE.value]
        goes_on = shape[found.end() : found.end() + 1].islower() and len(breaks) == 1
        for character in breaks:
            if not (goes_on or marks[character].name):
                marks[character] = marks[character]._replace(role=Role.BREAK)
    return replace(passage, marks=marks)


def _merged(passage: Passage, pattern: re.Pattern[str], role: Role) -> Passage:
    return passage.marking([(*found.span(), role, "") for found in pattern.finditer(passage.shape())])


def _spans(passage: Passage) -> Iterator[tuple[int, int, Role, str]]:
    text = passage.text
    # The braces of an ICU message that nobody has read, such as one in a memory, may be those of a branch.
    braces_are_text = has_branches(passage)
    closed = set(re.findall(r"</([\w:-]{1,64})", text))
    place, bracket = 0, None  # Inside words in angle brackets, such as <sighs deeply>, `bracket` is where they end.
    while True:
        found = _SPANS.search(text, place, bracket)
        if found is None:
            if bracket is None:
                return
            place, bracket = bracket + 1, None
            yield place - 1, place, Role.CLOSE, "<"
            continue
        start, place = found.span()
        is_no_entity = found[0][0] == "&" and found[0][-1] == ";" and not is_entity(found[0])
        if is_no_entity or (braces_are_text and found[0][0] == "{") or not _may_hold_its_marks(found, passage):
            place = start + 1
        elif found["word"]:
            is_url = "://" in found[0][:24] or found[0].startswith(("www.", "mailto:"))
            place = start + len(found[0].rstrip(_END_OF_A_SENTENCE)) if is_url else place
            yield start, place, Role.WORD, MARK.sub(lambda inner: passage.marks[inner[0]].name, text[start:place])
        elif found["emoji"]:
            is_enclosed = text[start - 1 : start] in tuple("([\"“«'")
            yield start, place, Role.WORD if is_enclosed else Role.POINT, found[0]
        elif role := _role_of_tag(found, closed):
            yield start, place, role, found["name"]
        else:
            place, bracket = start + 1, place - 1
            yield start, place, Role.OPEN, "<"


def _may_hold_its_marks(span: "regex.Match[str]", passage: Passage) -> bool:
    """A tag's attributes and code may hold a placeholder that the file's format has marked."""
    inner = [passage.marks[mark] for mark in MARK.findall(span[0])]
    if "=" in (span["rest"] or "") or span[0][0] == "`":
        return all(mark.role is Role.WORD and mark.is_typed for mark in inner)
    return not inner


def _role_of_tag(tag: "regex.Match[str]", closed: set[str]) -> Role | None:
    name, rest = tag["name"], tag["rest"] or ""
    if name.lower() in _BREAKING_TAGS:
        return Role.BREAK
    if tag["closes"]:
        return Role.CLOSE
    if name.lower() in _VOID_TAGS or rest.endswith("/"):
        return Role.POINT
    return Role.OPEN if name in closed or "=" in rest else None
