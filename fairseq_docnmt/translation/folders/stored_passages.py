"""A passage's translation in a form that outlasts changes to the rest of its file.

A mark's markup holds ranges of the file, which move. So a range is stored as its number among those of the passage.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.text.passage import Mark, Passage, Role


def keys_of(passages: Sequence[Passage]) -> list[str]:
    """Return a key for each passage, of all that its translation depends on. Repeats differ by their number."""
    keys, seen = [], Counter[str]()
    for passage in passages:
        marks = []
        for character, mark in passage.marks.items():
            markup = [part if isinstance(part, str) else None for part in mark.markup]
            marks.append((character, mark.role.name, mark.name, markup, mark.is_ordered, mark.examples))
        facts = json.dumps([passage.text, marks, sorted(passage.spelling.items()), passage.is_singular, passage.syntax])
        digest = hashlib.sha256(facts.encode()).hexdigest()[:32]
        seen[digest] += 1
        keys.append(f"{digest}.{seen[digest]}")
    return keys


def stored(translated: Passage, source: Passage) -> dict[str, Any]:
    numbers = {(part.start, part.stop): number for number, part in enumerate(_ranges(source))}
    marks = {}
    for character, mark in translated.marks.items():
        markup = [part if isinstance(part, str) else numbers[part.start, part.stop] for part in mark.markup]
        marks[character] = {**mark._asdict(), "role": mark.role.name, "markup": markup}
    return {
        "text": translated.text,
        "marks": marks,
        "spelling": list(translated.spelling.items()),
        "translation": translated.translation,
        "findings": [[finding.code, finding.message, finding.severity.name] for finding in translated.findings],
    }


def restored(facts: dict[str, Any], source: Passage) -> Passage:
    """Return the translation of a source that has the same key as the one for which these facts were stored."""
    ranges, marks = _ranges(source), {}
    for character, fields in facts["marks"].items():
        markup = tuple(part if isinstance(part, str) else ranges[part] for part in fields["markup"])
        marks[character] = Mark(**fields)._replace(role=Role[fields["role"]], markup=markup)
    findings = tuple(Finding(code, message, Severity[severity]) for code, message, severity in facts["findings"])
    text, spelling, translation = facts["text"], dict(facts["spelling"]), facts["translation"]
    return replace(source, text=text, marks=marks, spelling=spelling, translation=translation, findings=findings)


def _ranges(passage: Passage) -> list[slice]:
    return [part for mark in passage.marks.values() for part in mark.markup if isinstance(part, slice)]
