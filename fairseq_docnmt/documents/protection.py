"""Finding what must come through a translation unchanged, and making marks of it."""

import html.entities
import re
from collections.abc import Collection, Iterator

import regex

from fairseq_docnmt.documents.passage import MARK, MARKS, Passage, Role

PRINTF = (
    r"%(?:\d{1,2}\$|\([\w.-]{1,64}\))?[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLqjzt])?"
    r"[diouxXeEfFgGcspr@]"
)
BRACES = r"\{(?:\w[\w.\[\]-]{0,63})?(?:![rsa])?(?::[^{}\s]{0,20}|, ?\w{1,20}(?:, ?\w{1,20})?)?\}"
TEMPLATE = r"\{\{.{0,500}?\}\}\}?|\{%.{0,500}?%\}"
_URL_CHARACTER = rf"""[^\s<>"`«»“”()\p{{Han}}\u3000-\u30ff\uff00-\uffef{MARKS}]"""
_WORDS = "|".join(
    [
        TEMPLATE,
        rf"(?<![\w.+-])(?:[a-zA-Z][a-zA-Z0-9+.-]{{1,20}}://|www\.|mailto:)(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\))++",
        r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
        r"(?<![\w@])@[A-Za-z]\w{1,63}(?:-\w+)*",
        r"``.{1,500}?``|`[^`\s][^`']{0,500}`",
        rf"(?<!\d){PRINTF}|(?<=\d)%[sd@](?![\w'’])|%%|%#@\w+@|%\{{\w+\}}|%[A-Z_]{{2,}}%|(?<!\d)%[1-9](?![\d.,]?\d)",
        rf"\$?{BRACES}|\$\(\w+\)|(?<![\w$])\$[A-Za-z_]\w*\$?",
        r"&(?:\w{2,32}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});|(?<![\w&])&[a-z]\w{2,}",
    ]
)
_EMOJI = r"(?:(?![©®™‼⁉↔-↪])(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[0-9#*]\ufe0f?\u20e3)\X)++"
_TAG = r"<(?P<closes>/)?(?P<name>\p{L}[\w:-]{0,63}|\d{1,2}(?=/?>))(?P<rest>[\s/][^<>]{0,500})?>"
_SPANS = regex.compile(f"(?P<word>{_WORDS})|(?P<emoji>{_EMOJI})|{_TAG}", regex.DOTALL)
_MAY_HOLD_SPANS = re.compile(r"[{@`%$&<\u20e3-\U0010ffff]|://|www\.")
_SIGN_OR_NAME = regex.compile(r"[\p{S}{}\\]|\b[\p{Lu}µμ]\w*")
_END_OF_A_SENTENCE = ".,;:!?'’*_]…"
_VOID_TAGS = {"img", "input", "wbr"}
_BREAKING_TAGS = {"br", "hr", "p", "li", "ul", "ol", "div"}

_LINE_BREAKS = re.compile("\x05[\\s\x02-\x05]*")
_WORDLESS_PAIR = re.compile("\x02[^\\w\x01\x02\x03\x06]*\x03")
_FOOTNOTE = re.compile("(?:(?<=[^\\W\\d]{4})|(?<=[.,;:!?)]))\x02\\[?[\\d,–-]{1,12}\\]?\x03(?!\\w)")
_FORMULA = re.compile("(?<!\\w)(?:\\w{1,3}\x02[\\d+−-]{1,4}\x03)+\\w{0,3}(?!\\w)")


def protect(passage: Passage) -> None:
    """URLs, addresses, placeholders, code, emoji and tags that the passage has as text become marks."""
    if _MAY_HOLD_SPANS.search(passage.text):
        passage.replace(list(_spans(passage)))


def protect_characters(passage: Passage, characters: Collection[str]) -> None:
    """Of characters that a model cannot read, the signs, and the names that hold such letters, become marks."""
    spans = [
        (found.start(), found.end(), passage.new(Role.WORD, *passage.markup_of(*found.span()), name=found[0]))
        for found in _SIGN_OR_NAME.finditer(passage.text)
        if any(character in characters for character in found[0])
    ]
    passage.replace(spans)


def settle(passage: Passage) -> None:
    """Pair the marks, and make one mark of each pair that holds nothing to translate. A line break without a name
    ends its sentence, unless the next word is in lower case."""
    if not passage.marks:
        return
    passage.pair_up()
    shape = passage.shape(passage.text)
    for found in _LINE_BREAKS.finditer(shape):
        marks = [passage[passage.text[at]] for at in range(*found.span()) if shape[at] == Role.SPACE.value]
        goes_on = shape[found.end() : found.end() + 1].islower() and len(marks) == 1
        for mark in marks:
            mark.role = Role.SPACE if goes_on or mark.name else Role.BREAK
    for pattern, role in ((_FOOTNOTE, Role.POINT), (_FORMULA, Role.WORD)):
        _merge(passage, pattern, role)
    while _merge(passage, _WORDLESS_PAIR, Role.POINT):
        pass


def _merge(passage: Passage, pattern: re.Pattern[str], role: Role) -> bool:
    spans = [found.span() for found in pattern.finditer(passage.shape(passage.text))]
    passage.replace([(start, end, passage.new(role, *passage.markup_of(start, end))) for start, end in spans])
    return bool(spans)


def _spans(passage: Passage) -> Iterator[tuple[int, int, str]]:
    text = passage.text
    closed = set(re.findall(r"</([\w:-]{1,64})", text))

    def mark(role: Role, start: int, end: int, name: str = "") -> tuple[int, int, str]:
        return start, end, passage.new(role, *passage.markup_of(start, end), name=name)

    place = 0
    brackets: list[int] = []
    while found := _SPANS.search(text, place, brackets[0] if brackets else len(text)) or brackets:
        if isinstance(found, list):
            place = brackets.pop() + 1
            yield mark(Role.CLOSE, place - 1, place, "<")
            continue
        start, place = found.span()
        if MARK.search(found[0]) or (found[0][0] == "&" and found[0][-1] == ";" and not _is_entity(found[0])):
            place = start + 1
        elif found["word"]:
            is_url = "://" in found[0][:24] or found[0].startswith(("www.", "mailto:"))
            place = start + len(found[0].rstrip(_END_OF_A_SENTENCE)) if is_url else place
            yield mark(Role.WORD, start, place, text[start:place])
        elif found["emoji"]:
            is_enclosed = text[start - 1 : start] in tuple("([\"“«'")
            yield mark(Role.WORD if is_enclosed else Role.POINT, start, place, found[0])
        elif role := _role_of_tag(found, closed):
            yield mark(role, start, place, found["name"])
        else:  # Words in angle brackets, such as <sighs deeply>.
            brackets, place = [place - 1], start + 1
            yield mark(Role.OPEN, start, place, "<")


def _is_entity(text: str) -> bool:
    return text[1] == "#" or text[1:] in html.entities.html5


def _role_of_tag(tag: "regex.Match[str]", closed: set[str]) -> Role | None:
    name, rest = tag["name"], tag["rest"] or ""
    if name.lower() in _BREAKING_TAGS:
        return Role.BREAK
    if tag["closes"]:
        return Role.CLOSE
    if name.lower() in _VOID_TAGS or rest.endswith("/"):
        return Role.POINT
    return Role.OPEN if name in closed or "=" in rest else None
