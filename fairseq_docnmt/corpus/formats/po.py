"""gettext's catalogues. A message that is fuzzy has no translation yet."""

from collections.abc import Iterator
from pathlib import Path

import polib

from fairseq_docnmt.corpus.segments import REFERENCE, SOURCE, Part, Segment
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.language_names import language_of_file
from fairseq_docnmt.text.lines import read_raw_lines


def parts(path: Path) -> list[Part]:
    header = _catalogue(path).metadata
    source, target = header.get("X-Source-Language"), header.get("Language") or language_of_file(path)
    return [Part(SOURCE, source or None), Part(REFERENCE, target)]


def read(path: Path, part: Part) -> Iterator[Segment]:
    for entry in _catalogue(path):
        if entry.obsolete or not entry.msgid.strip():
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            forms = entry.msgstr_plural
            pairs = [(entry.msgid, forms.get(0, "")), (entry.msgid_plural, forms.get(1, forms.get(0, "")))]
        for source, target in pairs:
            yield Segment(source if part.role == SOURCE else "" if entry.fuzzy else target)


def _catalogue(path: Path) -> polib.POFile:
    text = "".join(f"{line}\n" for line in read_raw_lines(path))
    try:
        # polib ends a line at any Unicode line break, also inside a string.
        return polib.pofile("\n".join(" ".join(line.splitlines()) for line in text.split("\n")), encoding="utf-8")
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is not a gettext catalogue: {error}. `msgfmt --check` says more.") from None
