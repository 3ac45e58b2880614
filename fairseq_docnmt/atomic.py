"""Files and folders that appear whole or not at all."""

import ctypes
import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block succeeds."""
    path = Path(path)
    if path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
        yield path
        return
    path = path.resolve()
    with _partial(path) as partial:
        yield partial
        _flush(partial)
        os.replace(partial, path)


@contextmanager
def atomic_directory(path: str | Path) -> Iterator[Path]:
    """Yield an empty folder to fill, which replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    with _partial(path) as partial:
        partial.mkdir()
        yield partial
        for entry in partial.rglob("*"):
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


def write_text(path: str | Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{path.name}.partial-"
    for leftover in path.parent.glob(glob.escape(stem) + "*"):
        writer = leftover.name.removeprefix(stem)
        if writer.isdigit() and not _is_another_live_process(int(writer)):
            _remove(leftover)
    partial = path.with_name(f"{stem}{os.getpid()}")
    try:
        yield partial
    finally:
        _remove(partial)


def _is_another_live_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return pid != os.getpid()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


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
