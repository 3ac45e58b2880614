"""Findings as the notes that a catalogue carries for its reviewer."""

import re
from collections.abc import Collection, Iterable

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.format import SYSTEM_NAME
from fairseq_docnmt.formats.xml_reading import NOT_IN_XML

_OUR_NOTE = re.compile(rf"{SYSTEM_NAME}: .* \[[a-z-]+\]")


def notes_for(findings: Iterable[Finding], kept: Collection[str] = (), about: str = "") -> list[str]:
    """Return one line for each finding that the `kept` notes lack. `about` names the part of the entry that is meant."""
    notes = []
    for finding in findings:
        message = " ".join(NOT_IN_XML.sub(" ", about + finding.message).split())
        # The code comes last, since gettext joins the next line to a comment that ends in a backslash.
        note = f"{SYSTEM_NAME}: {message} [{finding.code}]"
        if note not in kept and note not in notes:
            notes.append(note)
    return notes


def is_our_note(text: str) -> bool:
    """Whether an earlier run wrote this note, and nobody has added to it."""
    return _OUR_NOTE.fullmatch(text.strip()) is not None
