"""The one reader and writer of checkpoint files."""

import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import printable

STOCK_CRITERION = "label_smoothed_cross_entropy"
_COPY_AGAIN = "Copy it again, or use another checkpoint of its run."


def read_state(path: str | Path) -> dict[str, Any]:
    """Load a checkpoint, and run no code from it. Tensors are mapped, so reading the settings alone is quick."""
    fairseq_fixes.install()
    if Path(path).is_dir():
        inside = sorted(Path(path).glob("*.pt"), key=lambda file: file.name != "checkpoint_best.pt")
        cure = f"Name a checkpoint in it, such as {inside[0]}." if inside else "Give the path of a .pt file."
        raise UserError(f"{path} is a folder, not a checkpoint. {cure}")
    if Path(path).exists() and not Path(path).is_file():
        raise UserError(f"{path} is a pipe or a device, which a checkpoint cannot be read from. Save it as a file.")
    if not Path(path).is_file():
        raise UserError(f"The checkpoint {path} does not exist. Give the path of a .pt file.")
    is_mapped = can_map(path)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=is_mapped)
    except PermissionError:
        raise
    except Exception as error:  # A damaged pickle can fail in any way.
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise UserError(
                f"{path} holds objects other than weights and settings, and loading them could run code, so it is "
                "refused. Use a checkpoint as fairseq-train wrote it."
            ) from None
        raise UserError(f"{path} is not a fairseq checkpoint, or is truncated or damaged. {_COPY_AGAIN}") from None
    if not isinstance(state, dict) or "model" not in state or not (state.get("cfg") or state.get("args")):
        raise UserError(f"{path} is not a fairseq checkpoint. Give a .pt file that fairseq-train wrote.")
    return state


def can_map(path: str | Path) -> bool:
    """torch maps only its zip format, and only from a path that is UTF-8."""
    return zipfile.is_zipfile(path) and printable(str(path)) == str(path)


def require_undamaged(path: str | Path) -> None:
    """torch stores a checksum of each tensor, but never compares it."""
    if not zipfile.is_zipfile(path):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if entry.CRC:  # They can be turned off.
                    with archive.open(entry) as file:
                        while file.read(1 << 20):
                            pass
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError(f"{path} is truncated or damaged. {_COPY_AGAIN}") from None


def write_state(state: dict[str, Any], path: str | Path) -> None:
    with atomic_file(path) as partial, open(partial, "wb") as file:
        torch.save(state, file)


def state_without_optimizer(config: dict[str, Any], weights: dict[str, torch.Tensor], updates: int) -> dict[str, Any]:
    """Return what fairseq-train would have saved, for a model that is imported or exported."""
    history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": updates}
    progress = {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}}
    config = {**config, "criterion": {"_name": STOCK_CRITERION, "sentence_avg": False}}
    return {"args": None, "cfg": config, "model": weights, "optimizer_history": [history], "extra_state": progress}
