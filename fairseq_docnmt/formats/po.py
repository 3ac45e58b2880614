"""gettext's catalogues. Only empty translations are filled in, and they become fuzzy, which counts as unfinished."""

import gettext
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import polib

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, Format, Part, Segment
from fairseq_docnmt.formats.merging.entries import po_entries
from fairseq_docnmt.formats.notes import is_our_note, notes_for
from fairseq_docnmt.formats.po_directives import Directives
from fairseq_docnmt.formats.po_entries import Entry, String, decoded, entries_in, entries_of, fields_of, header_of
from fairseq_docnmt.formats.po_plurals import Form, form_for
from fairseq_docnmt.text.counts import NUMBERS
from fairseq_docnmt.text.language_names import gettext_name, language_code, tag_of_file
from fairseq_docnmt.text.passage import Expand, Passage

_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*(\d\d?)\s*;\s*plural\s*=\s*([^;]+)")


def parts(path: Path) -> list[Part]:
    fields = fields_of(header_of(entries_in(path)))
    target = fields.get("Language") or language_code(tag_of_file(path, FORMAT.endings))
    return [Part(SOURCE, fields.get("X-Source-Language") or None), Part(REFERENCE, target)]


def read(path: Path, part: Part) -> Iterator[Segment]:
    forms = _forms_for_one_and_many(header_of(entries_in(path)))
    for entry in entries_in(path):
        for pair in _pairs(entry, forms):
            yield Segment(pair[part.role != SOURCE])


def read_as_memory(path: Path, part: Part) -> Iterator[Segment]:
    forms = _forms_for_one_and_many(header_of(entries_in(path)))
    for entry in entries_in(path):
        for pair in _pairs_as_shown(entry, forms):
            yield Segment(pair[part.role != SOURCE])


def _pairs(entry: Entry, forms: tuple[int, int]) -> list[tuple[str, str]]:
    """Return the singular and any plural, each with its translation if that is finished."""
    if not entry.text("msgid").strip():
        return []
    sources = [entry.text(key) for key in ("msgid", "msgid_plural") if key in entry.strings]
    targets = ["" if entry.is_fuzzy else entry.text(entry.targets[: form + 1][-1]) for form in forms]
    return list(zip(sources, targets, strict=False))


def _pairs_as_shown(entry: Entry, forms: tuple[int, int]) -> list[tuple[str, str]]:
    shown = entry.directives.as_shown
    return [(shown(source), shown(target)) for source, target in _pairs(entry, forms)]


def _forms_for_one_and_many(header: Entry | None) -> tuple[int, int]:
    """In Arabic, for one, the first form is that of none."""
    rule = _PLURAL_FORMS.search(fields_of(header).get("Plural-Forms", ""))
    try:
        form_of = gettext.c2py(rule[2] if rule else "n != 1")  # type: ignore[attr-defined]
        return form_of(1), form_of(5)
    except (ValueError, ArithmeticError):
        return 0, 1


def parse(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = decoded(content, name, languages)
    entries = list(entries_of(file.text, name))
    forms = _complete_header(file, header_of(entries), any("msgid_plural" in entry.strings for entry in entries))
    one_and_many = _forms_for_one_and_many(header_of(entries))
    for entry in entries:
        if entry.strings["msgid"].written:
            _add(file, entry, forms)
            file.finished_pairs += filter(all, _pairs_as_shown(entry, one_and_many))
    return file


def _complete_header(file: EditedText, header: Entry | None, has_plurals: bool) -> list[list[int]]:
    """State the language, UTF-8 and the plural rule, where they are missing. Returns the numbers of each form."""
    string = header.strings[header.targets[0]] if header else String("", 0, 0)
    fields = fields_of(header)
    file.require_source_language(fields.get("X-Source-Language"), string.start)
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
        forms = list(map(gettext.c2py(rule[2]), NUMBERS))  # type: ignore[attr-defined]
    except (ValueError, ArithmeticError):
        raise file.error(string.start, "the header's Plural-Forms cannot be read. Mend it, or remove it.") from None
    return [[n for n, form in zip(NUMBERS, forms, strict=True) if form == own] for own in range(int(rule[1]))]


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


def _add(file: EditedText, entry: Entry, numbers_by_form: list[list[int]]) -> None:
    targets = [entry.strings[key] for key in entry.targets]
    if all(target.written for target in targets):
        return
    singular, plural = entry.strings["msgid"], entry.strings.get("msgid_plural", entry.strings["msgid"])
    forms = [Form(singular.written)]
    if plural is not singular:
        sources = len(numbers_by_form) == 1, singular.written, plural.written, entry.directives
        forms = [form_for(numbers, *sources) for numbers in numbers_by_form]
    passages: dict[Form, Passage] = {}
    for number, form in enumerate(forms):
        if number >= len(targets):  # A template has two forms, whatever the language.
            start = end = targets[-1].end
            file.edit(start, end, f"{file.newline}msgstr[{number}] ")
        elif targets[number].written:
            continue
        else:
            _, start, end = targets[number]
        if form not in passages:
            source = singular if form.is_singular else plural
            passages[form] = form.passage(entry.directives, file.line_at(source.start))
        write = partial(_quoted, form.written, entry.directives, file.newline)
        file.add(passages[form], start, end, write, replaces_source=False)
    if forms and targets[len(forms) :] and not any(target.written for target in targets[len(forms) :]):
        file.edit(targets[len(forms) - 1].end, targets[-1].end, "")
    if passages:
        _add_comments(file, entry, list(passages.values()))
        _mark_fuzzy(file, entry)


def _add_comments(file: EditedText, entry: Entry, passages: list[Passage]) -> None:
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


def _mark_fuzzy(file: EditedText, entry: Entry) -> None:
    flags = next((line for line in entry.comments if line["comment"].startswith("#,")), None)
    if flags is None:
        place = next((line.start() for line in entry.comments if line["comment"].startswith("#|")), entry.start)
        file.edit(place, place, f"#, fuzzy{file.newline}")
    elif not entry.is_fuzzy:
        file.edit(flags.start("comment") + 2, flags.start("comment") + 2, " fuzzy,")


def _quoted(source: str, directives: Directives, newline: str, passage: Passage, expand: Expand) -> str:
    def escape(text: str) -> str:
        return polib.escape(directives.escaped(text, passage.text))

    is_kept = passage.translation in ("", passage.text)
    written = source if is_kept else passage.write(passage.translation, escape, expand)
    lines = re.findall(r"(?:[^\\]|\\[^n])*\\n|(?:[^\\]|\\[^n])+", written)
    return newline.join(f'"{line}"' for line in [""] * (len(lines) > 1) + lines)


FORMAT = Format(
    endings=(".po", ".pot"),
    parts=parts,
    read=read,
    read_as_memory=read_as_memory,
    parse=parse,
    entries=po_entries,
    is_bilingual=True,
    is_from_translators=True,
)
