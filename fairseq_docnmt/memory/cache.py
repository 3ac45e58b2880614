"""Indexes and gates, kept between runs in the user's own cache folder."""

import hashlib
import logging
import os
import time
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.digests import code_digest
from fairseq_docnmt.errors import UserError

logger = logging.getLogger(__name__)

Arrays = Mapping[str, np.ndarray]
_KEPT_SECONDS = 30 * 24 * 3600


def cached(made_from: object, build: Callable[[], Arrays], owner: object = None) -> Arrays:
    """Return what `build` makes from these facts. A new result takes the place of its `owner`'s earlier ones."""
    folder = Path(os.environ.get("DOCNMT_CACHE") or user_cache_path("docnmt")) / "memory"
    key, prefix = _name(code_digest(), made_from), _name(owner or made_from)
    for path in folder.glob(f"*-{key}.npz"):
        if (arrays := _read(path, key)) is not None:
            return arrays
    arrays = build()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # An index holds the memory's text.
        with atomic_file(folder / f"{prefix}-{key}.npz") as path, open(path, "wb") as file:
            path.chmod(0o600)
            np.savez(file, allow_pickle=False, key=key, names=list(arrays), **arrays)
        _remove_outdated(folder, prefix, key)
    except OSError as error:
        logger.warning(f"cannot write to {folder} ({error.strerror}), so the next run will prepare the memory again")
    except UserError:  # Another run is writing the same.
        pass
    return arrays


def _name(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _read(path: Path, key: str) -> Arrays | None:
    """The archive has a checksum for each array, which `testzip` compares."""
    try:
        with zipfile.ZipFile(path) as archive, np.load(path) as stored:
            if archive.testzip() is not None or stored["key"] != key:
                return None
            arrays = {name: stored[name] for name in stored["names"].tolist()}
    except Exception:  # Damage can show as almost any error of zipfile or numpy.
        return None
    with suppress(OSError):
        path.touch()
    return arrays


def _remove_outdated(folder: Path, prefix: str, key: str) -> None:
    for path in folder.glob("*.npz"):
        with suppress(FileNotFoundError):
            is_replaced = path.name.startswith(prefix) and key not in path.name
            if is_replaced or time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()
