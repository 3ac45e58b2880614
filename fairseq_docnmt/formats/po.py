"""gettext's catalogues. Only empty translations are filled in, and they become fuzzy, which counts as unfinished."""

import gettext
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polib

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Format, Part, Segment
from fairseq_docnmt.formats.notes import is_our_note, notes_for
from fairseq_docnmt.text.language_names import gettext_name, language_code, tag_of_file
from fairseq_docnmt.text.lines import read_raw_lines
from fairseq_docnmt.text.passage import Expand, Passage, PassageBuilder, Role
from fairseq_docnmt.text.placeholders import PRINTF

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
    """The string's lines, joined, with their escapes."""
    start: int
    end: int


@dataclass
class _Entry:
    comments: list[re.Match[str]] = field(default_factory=list)
    strings: dict[str, _String] = field(default_factory=dict)
    start: int = 0
    """The place at which the line of its first keyword starts."""

    @property
    def flags(self) -> str:
        return " ".join(line["comment"] for line in self.comments if line["comment"].startswith("#,"))

    @property
    def targets(self) -> list[str]:
        return [key for key in self.strings if key.startswith("msgstr")]

    @property
    def is_fuzzy(self) -> bool:
        return bool(re.search(r"\bfuzzy\b", self.flags))

    def text(self, key: str) -> str:
        return polib.unescape(self.strings[key].written)


def parts(path: Path) -> list[Part]:
    fields = _fields(_header(_entries_in(path)))
    target = fields.get("Language") or language_code(tag_of_file(path, FORMAT.endings))
    return [Part(SOURCE, fields.get("X-Source-Language") or None), Part(REFERENCE, target)]


def read(path: Path, part: Part) -> Iterator[Segment]:
    for entry in _entries_in(path):
        for pair in _pairs(entry):
            yield Segment(pair[part.role != SOURCE])


def read_as_memory(path: Path, part: Part) -> Iterator[Segment]:
    forms = _forms_for_one_and_many(_header(_entries_in(path)))
    for entry in _entries_in(path):
        for pair in _pairs_as_shown(entry, forms):
            yield Segment(pair[part.role != SOURCE])


def _pairs(entry: _Entry, forms: tuple[int, int] = (0, 1)) -> list[tuple[str, str]]:
    """Return the singular and any plural, each with its translation if that is finished."""
    if not entry.text("msgid").strip():
        return []
    sources = [entry.text(key) for key in ("msgid", "msgid_plural") if key in entry.strings]
    targets = ["" if entry.is_fuzzy else entry.text(entry.targets[: form + 1][-1]) for form in forms]
    return list(zip(sources, targets, strict=False))


def _pairs_as_shown(entry: _Entry, forms: tuple[int, int]) -> list[tuple[str, str]]:
    """Undo the doubling of percent signs and braces, which writing a translation does again."""

    def shown(text: str) -> str:
        text = text.replace("%%", "%") if _PERCENT_FORMATS.search(entry.flags) else text
        return re.sub(r"([{}])\1|(\{[^{}]*\})", r"\1\2", text) if _BRACE_FORMATS.search(entry.flags) else text

    return [(shown(source), shown(target)) for source, target in _pairs(entry, forms)]


def _forms_for_one_and_many(header: _Entry | None) -> tuple[int, int]:
    """In Arabic, for one, the first form is that of none."""
    rule = _PLURAL_FORMS.search(_fields(header).get("Plural-Forms", ""))
    try:
        form_of = gettext.c2py(rule[2] if rule else "n != 1")  # type: ignore[attr-defined]
        return form_of(1), form_of(5)
    except (ValueError, ArithmeticError):
        return 0, 1


def parse(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages)
    entries = list(_entries(file.text, name))
    forms = _complete_header(file, _header(entries), any("msgid_plural" in entry.strings for entry in entries))
    one_and_many = _forms_for_one_and_many(_header(entries))
    for entry in entries:
        if entry.strings["msgid"].written:
            _add(file, entry, forms)
            file.finished_pairs += filter(all, _pairs_as_shown(entry, one_and_many))
    return file


def _entries_in(path: Path) -> Iterator[_Entry]:
    return _entries("".join(f"{line}\n" for line in read_raw_lines(path)), str(path))


def _header(entries: Iterable[_Entry]) -> _Entry | None:
    return next((entry for entry in entries if not entry.text("msgid") and "msgctxt" not in entry.strings), None)


def _fields(header: _Entry | None) -> dict[str, str]:
    lines = header.text(header.targets[0]).splitlines() if header else []
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _entries(text: str, name: str) -> Iterator[_Entry]:
    def error(place: int, message: str) -> UserError:
        line = text.count("\n", 0, place) + 1
        return UserError(f"{name}, line {line}: {message}")

    entry, key, place = _Entry(), "", 0
    while place < len(text):
        line = _LINE.match(text, place)
        if line is None or (line["quoted"] and not (line["key"] or key)):
            raise error(place, "neither a comment, nor a keyword with a string in quotes. Mend its quotes.")
        if entry.targets and (line["comment"] or line["key"] in ("msgctxt", "msgid")):
            yield entry
            entry, key = _Entry(), ""
        if line["comment"]:
            # The comments above an obsolete entry are its own.
            entry.comments = [] if line["comment"].startswith("#~") else [*entry.comments[-1000:], line]
        elif line["key"]:
            key, entry.start = line["key"], entry.start if entry.strings else place
            if key not in _next_keys(entry):
                raise error(place, f"{key} is out of place; {' or '.join(_next_keys(entry))} must come here.")
            entry.strings[key] = _String(line["quoted"][1:-1], *line.span("quoted"))
        elif line["quoted"]:
            begun = entry.strings[key]
            entry.strings[key] = _String(begun.written + line["quoted"][1:-1], begun.start, line.end("quoted"))
        place = line.end()
    if entry.strings and not entry.targets:
        raise error(entry.start, "the last message has no msgstr. The file may be cut short.")
    if entry.strings:
        yield entry


def _next_keys(entry: _Entry) -> list[str]:
    last = next(reversed(entry.strings), "")
    if last == "msgid_plural" or last.startswith("msgstr["):
        return [f"msgstr[{len(entry.targets)}]"]
    return {"": ["msgid", "msgctxt"], "msgid": ["msgstr", "msgid_plural"]}.get(last, ["msgid"])


def _complete_header(file: EditedText, header: _Entry | None, has_plurals: bool) -> list[bool]:
    """State the language, UTF-8 and the plural rule, where they are missing. Returns which forms are the singular."""
    string = header.strings[header.targets[0]] if header else _String("", 0, 0)
    fields = _fields(header)
    file.require_target_language(fields.get("Language"), string.start)
    wanted = {} if fields.get("Language") else {"Language": gettext_name(file.languages[1])}
    if not re.search(r"(?i)charset=utf-?8", fields.get("Content-Type", "")):
        wanted["Content-Type"] = "text/plain; charset=UTF-8"
    if not _PLURAL_FORMS.search(fields.get("Plural-Forms", "")) and (has_plurals or "Plural-Forms" in fields):
        wanted["Plural-Forms"] = _plural_rule(file, string.start)
    fields |= wanted
    if wanted:
        lines = [polib.escape(f"{name}: {value}") for name, value in fields.items()]
        written = file.newline.join(['""', *(f'"{line}\\n"' for line in lines)])
        whole = f'msgid ""{file.newline}msgstr {written}{file.newline * 2}'
        file.edit(string.start, string.end, written if header else whole)
    if not (rule := _PLURAL_FORMS.search(fields.get("Plural-Forms", ""))):
        return []
    try:
        singular = gettext.c2py(rule[2])(1)  # type: ignore[attr-defined]
    except (ValueError, ArithmeticError):
        raise file.error(string.start, "the header's Plural-Forms cannot be read. Mend it, or remove it.") from None
    return [form == singular and int(rule[1]) > 1 for form in range(int(rule[1]))]


def _plural_rule(file: EditedText, place: int) -> str:
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    try:
        rule = get_plural(file.target_tag.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise file.error(place, f"no plural rule is known for {file.target_tag}. Add Plural-Forms.") from None
    if rule.num_plurals == 3 and "1000000" in rule.plural_expr:  # Unicode's form for millions, which gettext omits.
        return f"nplurals=2; plural=(n {'> 1' if 'n == 0' in rule.plural_expr else '!= 1'});"
    return rule.plural_forms


def _add(file: EditedText, entry: _Entry, singular_forms: list[bool]) -> None:
    targets = [entry.strings[key] for key in entry.targets]
    if all(target.written for target in targets):
        return
    is_plural = "msgid_plural" in entry.strings
    forms = singular_forms if is_plural else [True]
    passages: dict[bool, Passage] = {}
    write = partial(_quoted, entry.flags, file.newline)
    for number, is_singular in enumerate(forms):
        if number >= len(targets):  # A template has two forms, whatever the language.
            start = end = targets[-1].end
            file.edit(start, end, f"{file.newline}msgstr[{number}] ")
        elif targets[number].written:
            continue
        else:
            _, start, end = targets[number]
        if is_singular not in passages:
            source = entry.strings["msgid" if is_singular else "msgid_plural"]
            builder = _gathered(source.written, entry.flags, file.line_at(source.start))
            passages[is_singular] = builder.build(is_singular=is_plural and is_singular)
        file.add(passages[is_singular], start, end, write, replaces_source=False)
    if forms and targets[len(forms) :] and not any(target.written for target in targets[len(forms) :]):
        file.edit(targets[len(forms) - 1].end, targets[-1].end, "")
    if passages:
        _add_comments(file, entry, list(passages.values()))
        _mark_fuzzy(file, entry)


def _add_comments(file: EditedText, entry: _Entry, passages: list[Passage]) -> None:
    """Put the findings after the translator's comments, which msgmerge keeps, in place of an earlier run's."""
    above = [line for line in entry.comments if line.start() < entry.start]
    place = next((line.start() for line in above if line["comment"].startswith(("#.", "#:", "#,", "#|"))), entry.start)
    keeps_a_form, kept = any(map(entry.text, entry.targets)), []
    for line in above:
        note = line["comment"][1:].strip()
        if keeps_a_form:  # An earlier note may be about that form.
            kept.append(note)
        elif is_our_note(note):
            file.edit(line.start(), line.end(), "")

    def write(*by_form: Sequence[Finding]) -> str:
        return "".join(f"# {note}{file.newline}" for note in notes_for(chain(*by_form), kept))

    file.add_notes(passages, place, place, write)


def _mark_fuzzy(file: EditedText, entry: _Entry) -> None:
    flags = next((line for line in entry.comments if line["comment"].startswith("#,")), None)
    if flags is None:
        place = next((line.start() for line in entry.comments if line["comment"].startswith("#|")), entry.start)
        file.edit(place, place, f"#, fuzzy{file.newline}")
    elif not entry.is_fuzzy:
        file.edit(flags.start("comment") + 2, flags.start("comment") + 2, " fuzzy,")


def _gathered(written: str, flags: str, line: int) -> PassageBuilder:
    passage, done = PassageBuilder(line), 0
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


def _quoted(flags: str, newline: str, passage: Passage, expand: Expand) -> str:
    def escape(text: str) -> str:
        text = text.replace("%", "%%") if _PERCENT_FORMATS.search(flags) else text
        return polib.escape(re.sub("[{}]", r"\g<0>\g<0>", text) if _BRACE_FORMATS.search(flags) else text)

    written = passage.write(passage.translation or passage.text, escape, expand)
    lines = re.findall(r"(?:[^\\]|\\[^n])*\\n|(?:[^\\]|\\[^n])+", written)
    return newline.join(f'"{line}"' for line in [""] * (len(lines) > 1) + lines)


FORMAT = Format(
    endings=(".po", ".pot"),
    parts=parts,
    read=read,
    read_as_memory=read_as_memory,
    parse=parse,
    is_bilingual=True,
    is_from_translators=True,
)
