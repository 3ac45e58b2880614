"""Files and folders that appear whole or not at all."""

import ctypes
import errno
import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from fairseq_docnmt.errors import UserError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_STANDARD_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}


def refuse_overwriting(outputs: Iterable[str | Path], inputs: Iterable[str | Path | None]) -> None:
    """Under any name or link. An input of `-` is whatever standard input reads."""
    read = [0 if str(path) == "-" else path for path in inputs if path is not None]
    for output in filter(os.path.isfile, outputs):
        for path in filter(os.path.isfile, read):
            if os.path.samefile(output, path):
                raise UserError(f"{output} is also an input, and writing would destroy it. Name another output.")


def descriptor_of(path: str | Path) -> int | None:
    """1 for /dev/stdout, and so on."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path))
    return int(numbered[1]) if numbered else _STANDARD_DESCRIPTORS.get(str(path))


@contextmanager
def atomic_file(path: str | Path, *, keeps_links: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block succeeds, with its mode and owner. A file with
    further hard links is overwritten by the finished one instead, unless they should keep the old content."""
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    if path.is_file() and (descriptor := descriptor_of(path)) is not None:
        # Opening it by name would empty a file that the shell has opened to append to.
        with tempfile.NamedTemporaryFile() as finished, open(descriptor, "wb", closefd=False) as file:
            yield Path(finished.name)
            shutil.copyfileobj(finished, file)
        return
    if path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
        yield path
        return
    path = path.resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    with _partial(path) as partial:
        if path.exists():
            partial.touch()
            _copy_permissions(path, partial)
        yield partial
        _flush(partial)
        if keeps_links and path.exists() and path.stat().st_nlink > 1:
            shutil.copyfile(partial, path)
        else:
            os.replace(partial, path)


@contextmanager
def atomic_directory(path: str | Path) -> Iterator[Path]:
    """Yield an empty folder to fill, which replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    with _partial(path) as partial:
        partial.mkdir()
        if path.exists():
            _copy_permissions(path, partial)
        yield partial
        for entry in partial.rglob("*"):
            if (earlier := path / entry.relative_to(partial)).exists() and not entry.is_symlink():
                _copy_permissions(earlier, entry)
            if entry.is_file():
                _flush(entry)
        if path.exists():
            _exchange(partial, path)
        else:
            partial.rename(path)


def keep_other_files(earlier: Path, new: Path, replaced: set[str]) -> None:
    """What a user added to the earlier folder, such as checkpoints, goes into the new one."""
    for path in earlier.rglob("*"):
        name = path.relative_to(earlier)
        if str(name) not in replaced and (path.is_symlink() or not path.is_dir()) and not (new / name).exists():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(path, new / name, follow_symlinks=False)
        elif path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            (new / name).mkdir(parents=True, exist_ok=True)


def refuse_changing(earlier: Path, new: Path, inputs: Iterable[str | Path | None]) -> None:
    """Before the new folder replaces the earlier one: any input that lies there must stay as it is."""
    for path in (Path(path).resolve() for path in inputs if path and os.path.isfile(path)):
        if path.is_relative_to(earlier.resolve()):
            successor = new / path.relative_to(earlier.resolve())
            if not (successor.is_file() and filecmp.cmp(path, successor, shallow=False)):
                raise UserError(
                    f"{path} is an input, and writing {earlier} anew would destroy it. Name another folder."
                )


def write_text(path: str | Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def take_lock(path: Path, refusal: str) -> BaseFileLock:
    """Return the lock, held, or refuse at once if another process has it."""
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(refusal) from None
    return lock


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    """Yield a free name in a hidden folder beside `path`. The next writer clears what a killed one left there."""
    folder = path.with_name(f".{path.name}.partial")
    folder.mkdir(parents=True, exist_ok=True)
    lock = take_lock(folder / "lock", f"Another command is writing {path}. Wait for it to end, or name another output.")
    try:
        shutil.rmtree(folder / "new", ignore_errors=True)
        (folder / "new").mkdir()
        yield folder / "new" / path.name
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):  # NFS keeps the folder for as long as the lock's file is open.
            folder.rmdir()


def _copy_permissions(earlier: Path, new: Path) -> None:
    with suppress(OSError):  # Only the superuser may give a file away, and some file systems have no modes.
        shutil.copymode(earlier, new)
        os.chown(new, earlier.stat().st_uid, earlier.stat().st_gid)


def _flush(path: Path) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def _exchange(new: Path, old: Path) -> None:
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename and rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(old), _RENAME_EXCHANGE) == 0:
        return
    # macOS and NFS cannot swap in one step. A kill between these leaves the earlier folder under this name.
    aside = old.with_name(f"{old.name}.previous-{os.getpid()}")
    old.rename(aside)
    new.rename(old)
    aside.rename(new)
