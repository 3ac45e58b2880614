"""gettext's catalogues. Only empty translations are filled in, and their entries become fuzzy."""

import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import polib

from fairseq_docnmt.documents.document import Document
from fairseq_docnmt.documents.passage import Passage, Role
from fairseq_docnmt.documents.protection import PRINTF

_LINE = re.compile(
    r'[ \t]*(?:(?P<comment>#.*?)|(?:(?P<key>msgctxt|msgid(?:_plural)?|msgstr(?:\[\d+\])?)[ \t]*)?(?P<quoted>"(?:[^"\\\n]|\\.)*"))?'
    r"[ \t\r]*(?:\n|\Z)"
)
_ESCAPE = r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)"
_PERCENT_FORMATS = re.compile(r"(?<!no-)\b(?:c|objc|python|php|perl|javascript|ruby|awk|lua|tcl)-format")
_BRACE_FORMATS = re.compile(r"(?<!no-)\b(?:python-brace|csharp|c\+\+)-format")
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*(\d\d?)\s*;\s*plural\s*=\s*([^;]+)")


class _String(NamedTuple):
    written: str
    """Its lines joined, with their escapes."""
    start: int
    end: int


@dataclass
class _Entry:
    comments: list[re.Match[str]] = field(default_factory=list)
    strings: dict[str, _String] = field(default_factory=dict)
    start: int = 0
    """Of its first keyword's line."""

    @property
    def flags(self) -> str:
        return " ".join(line["comment"] for line in self.comments if line["comment"].startswith("#,"))

    @property
    def targets(self) -> list[str]:
        return [key for key in self.strings if key.startswith("msgstr")]


def read(document: Document) -> None:
    entries = list(_entries(document))
    header = next((e for e in entries if not e.strings["msgid"].written and "msgctxt" not in e.strings), None)
    forms = _complete_header(document, header, any("msgid_plural" in entry.strings for entry in entries))
    for entry in entries:
        if entry.strings["msgid"].written:
            _add(document, entry, forms)


def _entries(document: Document) -> Iterator[_Entry]:
    entry, key, place = _Entry(), "", 0
    while place < len(document.text):
        line = _LINE.match(document.text, place)
        if line is None or (line["quoted"] and not (line["key"] or key)):
            raise document.error(place, "neither a comment, nor a keyword with a string in quotes. Mend its quotes.")
        if entry.targets and (line["comment"] or line["key"] in ("msgctxt", "msgid")):
            yield entry
            entry, key = _Entry(), ""
        if line["comment"]:
            # The comments above an obsolete entry are its own.
            entry.comments = [] if line["comment"].startswith("#~") else [*entry.comments[-1000:], line]
        elif line["key"]:
            key, entry.start = line["key"], entry.start if entry.strings else place
            if key not in _next_keys(entry):
                raise document.error(place, f"{key} is out of place; {' or '.join(_next_keys(entry))} must come here.")
            entry.strings[key] = _String(line["quoted"][1:-1], *line.span("quoted"))
        elif line["quoted"]:
            begun = entry.strings[key]
            entry.strings[key] = _String(begun.written + line["quoted"][1:-1], begun.start, line.end("quoted"))
        place = line.end()
    if entry.strings and not entry.targets:
        raise document.error(entry.start, "the last message has no msgstr. The file may be cut short.")
    yield from [entry] * bool(entry.strings)


def _next_keys(entry: _Entry) -> list[str]:
    last = next(reversed(entry.strings), "")
    if last == "msgid_plural" or last.startswith("msgstr["):
        return [f"msgstr[{len(entry.targets)}]"]
    return {"": ["msgid", "msgctxt"], "msgid": ["msgstr", "msgid_plural"]}.get(last, ["msgid"])


def _complete_header(document: Document, header: _Entry | None, has_plurals: bool) -> list[bool]:
    """State the language, UTF-8 and the plural rule, where they are missing. Returns which forms are the singular."""
    string = header.strings["msgstr"] if header else _String("", 0, 0)
    lines = polib.unescape(string.written).splitlines()
    fields = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    document.require_target_language(fields.get("Language"), string.start)
    wanted = {} if fields.get("Language") else {"Language": document.languages[1].replace("-", "_")}
    if not re.search(r"(?i)charset=utf-?8", fields.get("Content-Type", "")):
        wanted["Content-Type"] = "text/plain; charset=UTF-8"
    if not _PLURAL_FORMS.search(fields.get("Plural-Forms", "")) and (has_plurals or "Plural-Forms" in fields):
        wanted["Plural-Forms"] = _plural_rule(document, string.start)
    fields |= wanted
    if wanted:
        written = document.newline.join(
            ['""', *(f'"{polib.escape(f"{k}: {v}".rstrip() if v else f"{k}: ")}\\n"' for k, v in fields.items())]
        )
        whole = f'msgid ""{document.newline}msgstr {written}{document.newline * 2}'
        document.edit(string.start, string.end, written if header else whole)
    if not (rule := _PLURAL_FORMS.search(fields.get("Plural-Forms", ""))):
        return []
    try:
        singular = gettext.c2py(rule[2])(1)  # type: ignore[attr-defined]
    except (ValueError, ArithmeticError):
        raise document.error(string.start, "the header's Plural-Forms cannot be read. Mend it, or remove it.") from None
    return [form == singular and int(rule[1]) > 1 for form in range(int(rule[1]))]


def _plural_rule(document: Document, place: int) -> str:
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    try:
        rule = get_plural(document.languages[1].replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise document.error(place, f"no plural rule is known for {document.languages[1]}. Add Plural-Forms.") from None
    if rule.num_plurals == 3 and "1000000" in rule.plural_expr:  # Unicode's form for millions, which gettext omits.
        return f"nplurals=2; plural=(n {'> 1' if 'n == 0' in rule.plural_expr else '!= 1'});"
    return rule.plural_forms


def _add(document: Document, entry: _Entry, singular_forms: list[bool]) -> None:
    targets = [entry.strings[key] for key in entry.targets]
    if all(target.written for target in targets):
        return
    is_plural = "msgid_plural" in entry.strings
    forms = singular_forms if is_plural else [True]
    passages: dict[bool, Passage] = {}

    def translation(is_singular: bool) -> partial[str]:
        if is_singular not in passages:
            source = entry.strings["msgid" if is_singular else "msgid_plural"]
            passages[is_singular] = _passage(source.written, entry.flags, document.line_at(source.start))
            passages[is_singular].is_singular = is_plural and is_singular
            document.passages.append(passages[is_singular])
        return partial(_quoted, document, passages[is_singular], entry.flags)

    for number, is_singular in enumerate(forms):
        if number >= len(targets):  # A template has two forms, whatever the language.
            document.edit(targets[-1].end, targets[-1].end, f"{document.newline}msgstr[{number}] ")
            document.edit(targets[-1].end, targets[-1].end, translation(is_singular))
        elif not targets[number].written:
            document.edit(targets[number].start, targets[number].end, translation(is_singular))
    if forms and targets[len(forms) :] and not any(target.written for target in targets[len(forms) :]):
        document.edit(targets[len(forms) - 1].end, targets[-1].end, "")
    if passages:
        _mark_fuzzy(document, entry)


def _mark_fuzzy(document: Document, entry: _Entry) -> None:
    flags = next((line for line in entry.comments if line["comment"].startswith("#,")), None)
    if flags is None:
        place = next((line.start() for line in entry.comments if line["comment"].startswith("#|")), entry.start)
        document.edit(place, place, f"#, fuzzy{document.newline}")
    elif not re.search(r"\bfuzzy\b", entry.flags):
        document.edit(flags.start("comment") + 2, flags.start("comment") + 2, " fuzzy,")


def _passage(written: str, flags: str, line: int) -> Passage:
    passage, done = Passage(line), 0
    # Where a flag says so, every percent sign is a directive, also after a digit.
    directives = f"|%%|{PRINTF}|%m" if _PERCENT_FORMATS.search(flags) else ""
    braces = r"|\{\{|\}\}|\{[^{}]*\}" if _BRACE_FORMATS.search(flags) else ""
    for found in re.finditer(_ESCAPE + directives + braces, written):
        passage.add_text(written[done : found.start()])
        done = found.end()
        if found[0] in ('\\"', "\\\\", "%%"):
            passage.add_text(found[0][1], found[0])
        elif found[0][0] == "\\":
            passage.add(Role.SPACE if found[0] == "\\n" else Role.BREAK, found[0])
        else:
            passage.add(Role.WORD, found[0], name=found[0])
    passage.add_text(written[done:])
    return passage


def _quoted(document: Document, passage: Passage, flags: str) -> str:
    def escape(text: str) -> str:
        text = text.replace("%", "%%") if _PERCENT_FORMATS.search(flags) else text
        return polib.escape(re.sub("[{}]", r"\g<0>\g<0>", text) if _BRACE_FORMATS.search(flags) else text)

    written = passage.write(passage.translation or passage.text, escape, document.expand)
    lines = re.findall(r"(?:[^\\]|\\[^n])*\\n|(?:[^\\]|\\[^n])+", written)
    return document.newline.join(f'"{line}"' for line in [""] * (len(lines) > 1) + lines)
