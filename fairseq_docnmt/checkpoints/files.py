"""The one reader and writer of checkpoint files."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from fairseq_docnmt import compat
from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.errors import UserError

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)


def read_state(path: str | Path) -> dict[str, Any]:
    """Never runs code from the file. Tensors are mapped, so reading the settings alone is quick."""
    compat.install()
    if not Path(path).is_file():
        raise UserError(f"The checkpoint {path} does not exist. Give the path of a .pt file.")
    with open(path, "rb") as file:
        head = file.read(len(_LEGACY_MAGIC))
    not_a_checkpoint = UserError(f"{path} is not a fairseq checkpoint. Give a .pt file that fairseq-train wrote.")
    truncated = UserError(f"{path} is truncated or damaged. Copy it again, or use another checkpoint of its run.")
    is_zip = head.startswith(_ZIP_MAGIC)
    if not head or (is_zip and not zipfile.is_zipfile(path)):
        raise truncated
    if not is_zip and head != _LEGACY_MAGIC:
        raise not_a_checkpoint
    if is_zip and not _holds_torch_data(path):
        raise not_a_checkpoint
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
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


def write_state(state: dict[str, Any], path: str | Path) -> None:
    with atomic_file(path) as partial, open(partial, "wb") as file:
        torch.save(state, file)


def _holds_torch_data(path: str | Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("data.pkl") for name in archive.namelist())
    except zipfile.BadZipFile:
        return True  # Damaged; loading says so.
