"""The one reader and writer of checkpoint files."""

import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from fairseq_docnmt import compat
from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.corpus.lines import printable
from fairseq_docnmt.errors import UserError

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)


def read_state(path: str | Path) -> dict[str, Any]:
    """Never runs code from the file. Tensors are mapped, so reading the settings alone is quick."""
    compat.install()
    if Path(path).is_dir():
        inside = sorted(Path(path).glob("*.pt"), key=lambda file: file.name != "checkpoint_best.pt")
        cure = f"Name a checkpoint in it, such as {inside[0]}." if inside else "Give the path of a .pt file."
        raise UserError(f"{path} is a folder, not a checkpoint. {cure}")
    if Path(path).exists() and not Path(path).is_file():
        raise UserError(f"{path} is a pipe or a device, which a checkpoint cannot be read from. Save it as a file.")
    if not Path(path).is_file():
        raise UserError(f"The checkpoint {path} does not exist. Give the path of a .pt file.")
    with open(path, "rb") as file:
        head = file.read(len(_LEGACY_MAGIC))
    not_a_checkpoint = UserError(f"{path} is not a fairseq checkpoint. Give a .pt file that fairseq-train wrote.")
    truncated = _damaged(path)
    is_zip = head.startswith(_ZIP_MAGIC)
    if not head or (is_zip and not zipfile.is_zipfile(path)):
        raise truncated
    if not is_zip and head != _LEGACY_MAGIC:
        raise not_a_checkpoint
    if is_zip and not _holds_torch_data(path):
        raise not_a_checkpoint
    can_map = is_zip and printable(str(path)) == str(path)  # torch maps only files whose path is UTF-8.
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=can_map)
    except Exception as error:  # A damaged pickle can fail in any way.
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise UserError(
                f"{path} holds objects other than weights and settings, and loading them could run code, so it is "
                "refused. Use a checkpoint as fairseq-train wrote it."
            ) from None
        raise truncated from None
    if not isinstance(state, dict) or "model" not in state or not (state.get("cfg") or state.get("args")):
        raise not_a_checkpoint
    return state


def require_undamaged(path: str | Path) -> None:
    """torch stores a checksum of each tensor, but never compares it."""
    if not zipfile.is_zipfile(path):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if entry.CRC:  # They can be turned off.
                    with archive.open(entry) as file:
                        while file.read(1 << 24):
                            pass
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise _damaged(path) from None


def _damaged(path: str | Path) -> UserError:
    return UserError(f"{path} is truncated or damaged. Copy it again, or use another checkpoint of its run.")


def write_state(state: dict[str, Any], path: str | Path) -> None:
    with atomic_file(path) as partial, open(partial, "wb") as file:
        torch.save(state, file)


def _holds_torch_data(path: str | Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("data.pkl") for name in archive.namelist())
    except zipfile.BadZipFile:
        return True  # Damaged; loading says so.
