"""What an output folder remembers of each file that was written into it."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from fairseq_docnmt.atomic import atomic_file, take_lock
from fairseq_docnmt.errors import UserError

LEDGER_FOLDER = ".docnmt"
_FORMAT = 1


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class Entry:
    """One file's last run."""

    name: str
    source: str
    """The digest of the source."""
    output: str = ""
    """The digest of the file as that run left it."""
    languages: str = ""
    settings: str = ""
    """The digest of the model and its options. A copied file has none."""
    passages: dict[str, Any] = field(default_factory=dict)
    translation: bytes = b""
    """The file without a reviewer's edits, which are found by comparing with it."""


class Ledger:
    """An entry is one small archive, so that a run reads and writes only those of the files that it handles."""

    def __init__(self, output: Path) -> None:
        self.output, self.folder = output, output / LEDGER_FOLDER

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = take_lock(self.folder / "lock", f"Another command is writing {self.output}. Wait for it to end.")
        try:
            yield
        finally:
            lock.release()

    def entry(self, name: Path) -> Entry | None:
        path, announced = self._path(name), self._path(name).with_suffix(".next")
        if announced.exists():  # A run was killed while it wrote this file.
            written = self.output / name
            if written.is_file() and digest_of(written) == _read(announced).output:
                announced.replace(path)
            announced.unlink(missing_ok=True)
        return _read(path) if path.exists() else None

    @contextmanager
    def writing(self, entry: Entry) -> Iterator[Path]:
        """Yield a path to write the entry's file to. Wherever a run is killed, file and entry still belong together."""
        path = self._path(Path(entry.name))
        with atomic_file(self.output / entry.name, keeps_links=False) as unfinished:
            yield unfinished
            _write(path.with_suffix(".next"), replace(entry, output=digest_of(unfinished)))
        path.with_suffix(".next").replace(path)

    def note(self, entry: Entry) -> None:
        """Store an entry whose file stays as it is."""
        _write(self._path(Path(entry.name)), entry)

    def set_aside(self, name: Path) -> Path:
        """Keep a copy of a reviewer's file, under a name that no site's generator takes for a page."""
        digest = digest_of(self.output / name)[:8]
        copy = self.folder / "reviewed" / name.with_name(f"{name.name}.{digest}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(copy) as unfinished:
            shutil.copyfile(self.output / name, unfinished)
        return copy

    def names_other_than(self, names: list[Path]) -> list[str]:
        """Return the other files that were written, and are still there."""
        others = set(self.folder.glob("*.entry")) - set(map(self._path, names))
        found = sorted(_read(path).name for path in others if zipfile.is_zipfile(path))
        return [name for name in found if (self.output / name).exists()]

    def _path(self, name: Path) -> Path:
        return self.folder / f"{hashlib.sha256(os.fsencode(name.as_posix())).hexdigest()[:32]}.entry"


def _write(path: Path, entry: Entry) -> None:
    facts = {"format": _FORMAT, **asdict(replace(entry, passages={})), "passages": entry.passages}
    translation = facts.pop("translation")
    with atomic_file(path) as unfinished, zipfile.ZipFile(unfinished, "w") as archive:
        for name, content in (("entry.json", json.dumps(facts)), ("translation", translation)):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _read(path: Path) -> Entry:
    try:
        with zipfile.ZipFile(path) as archive:
            facts, translation = json.loads(archive.read("entry.json")), archive.read("translation")
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise UserError(f"Its record, {path}, is damaged. Restore that, or remove it and the translation.") from None
    if facts.pop("format") > _FORMAT:
        raise UserError(f"Its record, {path}, is from a later release. Upgrade this one.")
    return Entry(**facts, translation=translation)
