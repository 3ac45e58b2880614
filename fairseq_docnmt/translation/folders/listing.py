"""The files of a folder, and which of them are translated."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.endings import may_hold_prose
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.plain import TEXT_FILE
from fairseq_docnmt.formats.registry import BY_ENDING, MAX_WHOLE_BYTES, is_whole_file, parse_whole
from fairseq_docnmt.formats.strings.files import JSON, YAML, is_configuration
from fairseq_docnmt.translation.folders.ledger import LEDGER_FOLDER

_NO_CONTENT = re.compile(r"\.git|\.hg|\.svn|\.venv|node_modules|__pycache__|\.DS_Store|~\$.*|\.~lock\..*#")
"""Version control, installed packages, and what editors leave beside an open file."""
_TEXT_FOR_PROGRAMS = re.compile(
    r"(?i)(.*(requirements|constraints).*|CMakeLists|robots|ads|app-ads|security|runtime|version|.*sums?"
    r"|licen[sc]e.*|copying.*|notice|OFL|.*\.licen[sc]e)\.txt"
)


def files_in(folder: Path, output: Path, inside: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield, in order of name, all but the folders that can be entered. Translations of the folder are left out."""
    inside = (*inside, folder.resolve())
    for path in sorted(folder.iterdir()):
        if _NO_CONTENT.fullmatch(path.name) or path.name == LEDGER_FOLDER:
            continue
        if not os.path.isdir(path) or not os.access(path, os.R_OK | os.X_OK):
            yield path
            continue
        is_translation = path.resolve() == output.resolve() or (path / LEDGER_FOLDER).is_dir()
        leads_back = any(parent.is_relative_to(path.resolve()) for parent in inside)
        if not (is_translation or leads_back):
            yield from files_in(path, output, inside)


def format_for(path: Path, name: Path) -> Format | None:
    """Return the format in which a file is translated, or None if it is copied. `name` is its path in the folder."""
    ending = path.suffix.lower()
    if any(part.startswith(".") for part in name.parts):
        return None
    if ending in TEXT_FILE.endings:
        return None if _TEXT_FOR_PROGRAMS.fullmatch(path.name) or "requirements" in name.parts else TEXT_FILE
    if ending not in BY_ENDING or not is_whole_file(path):
        return None
    if BY_ENDING[ending] in (JSON, YAML):
        is_data = path.stat().st_size > MAX_WHOLE_BYTES or is_configuration(path.read_bytes(), str(path.absolute()))
        return None if is_data else BY_ENDING[ending]
    return BY_ENDING[ending]


def reason_for_copying(path: Path, languages: tuple[str, str]) -> str | None:
    """Say why a file is copied, if a reader may miss its translation."""
    if may_hold_prose(path):
        return "in a format that cannot be written back"
    file_format = BY_ENDING.get(path.suffix.lower())
    if file_format in (JSON, YAML) and not path.name.startswith(".") and is_whole_file(path):
        with suppress(UserError):  # It is a template, or too large to be strings.
            if parse_whole(path, languages).passages:
                return "as configuration or data (give one alone to -i to have its text translated)"
    return None
