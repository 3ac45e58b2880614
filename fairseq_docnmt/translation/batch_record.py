"""The finished batches of a run, kept beside its output so that the same command can go on after a kill.

The same command asks for the same batches in the same order. So the record is only appended to, and is read again from
its start. An entry is a size, a seal and the hypotheses. The seal is a digest of the hypotheses and of all that decided
them, so one comparison finds an entry that is stale, torn or damaged, and the record is cut off there.
"""

import hashlib
import io
import logging
import os
import stat
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import torch
from tqdm import tqdm

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.members import Hypothesis, Rivals, hypothesis
from fairseq_docnmt.translation.fingerprints import batch_fingerprint

logger = logging.getLogger(__name__)

_HEAD = struct.Struct("<Q32s")
_TENSORS = ("tokens", "positional_scores", "score")

Found = list[list[Hypothesis]]


def record_path(output: str | Path) -> Path:
    path = Path(output).resolve()
    return path.with_name(f".{path.name}.resume")


class BatchRecord:
    """Call `recall` for each batch, and `add` for each that it lacks. A record that fails never stops the run."""

    def __init__(self, path: Path, run_fingerprint: bytes) -> None:
        self.path, self._run_fingerprint = path, run_fingerprint
        self._file: IO[bytes] | None = None
        with self._giving_up_on_errors():
            self._file = _open_private(path)

    def recall(self, batch: Sequence[Example]) -> Found | None:
        """Return the batch's hypotheses if they are the next entry. Otherwise drop all entries that are left."""
        with self._giving_up_on_errors():
            if self._file:
                return self._read_entry(self._file, batch)
        return None

    def add(self, batch: Sequence[Example], found: Found) -> None:
        with self._giving_up_on_errors():
            if self._file:
                packed = _pack(found)
                self._file.write(_HEAD.pack(len(packed), self._seal(batch, packed)) + packed)
                self._file.flush()

    def close(self, *, keeps: bool) -> None:
        """Close the record, and remove it unless it has entries to keep."""
        file, self._file = self._file, None
        if file is None:
            return
        with suppress(OSError):
            file.close()
        with suppress(OSError):
            if not (keeps and self.path.stat().st_size):
                self.path.unlink()

    def _read_entry(self, file: IO[bytes], batch: Sequence[Example]) -> Found | None:
        start = file.tell()
        left = os.fstat(file.fileno()).st_size - start
        if not left:
            return None
        size, seal = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        packed = file.read(size) if size < left else b""
        if seal == self._seal(batch, packed):
            if start == 0:
                _tell(logging.INFO, f"going on where an earlier run stopped, from {self.path}")
            return _unpack(packed)
        if start == 0:
            _tell(logging.INFO, f"starting over: {self.path} is from another input, model or setting, or is damaged")
        file.seek(start)
        file.truncate()
        return None

    def _seal(self, batch: Sequence[Example], packed: bytes) -> bytes:
        return hashlib.sha256(self._run_fingerprint + batch_fingerprint(batch) + packed).digest()

    @contextmanager
    def _giving_up_on_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            _tell(logging.WARNING, f"{self.path}: {error.strerror}. If this run is stopped, it will start over.")
            self.close(keeps=False)  # On a full disk, the output needs the room.


def _open_private(path: Path) -> IO[bytes]:
    """Open or create a file that only this user can read, or can have written."""
    with suppress(FileNotFoundError):
        found = path.lstat()
        if not stat.S_ISREG(found.st_mode) or found.st_uid != os.geteuid() or found.st_nlink > 1:
            path.unlink()
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    with suppress(OSError):  # Some file systems have no modes.
        os.fchmod(descriptor, 0o600)
    return open(descriptor, "r+b")


def _tell(level: int, message: str) -> None:
    with tqdm.external_write_mode(sys.stderr):
        logger.log(level, message)


def _pack(found: Found) -> bytes:
    hypotheses = [each for own in found for each in own]
    content = io.BytesIO()
    np.save(content, [len(own) for own in found])
    np.save(content, [len(each["tokens"]) for each in hypotheses])
    for name in _TENSORS:
        values = torch.hstack([each[name] for each in hypotheses])
        np.save(content, [str(values.device), str(values.dtype).removeprefix("torch.")])
        np.save(content, values.to("cpu", torch.float32 if values.is_floating_point() else torch.int32).numpy())
    for parts in zip(*(each.get("rivals", ()) for each in hypotheses), strict=True):
        np.save(content, torch.cat(parts).numpy())
    return content.getvalue()


def _unpack(packed: bytes) -> Found:
    content = io.BytesIO(packed)

    def next_tensor() -> torch.Tensor:
        device, dtype = np.load(content).tolist()
        return torch.from_numpy(np.load(content)).to(device, getattr(torch, dtype))

    counts, lengths = np.load(content).tolist(), np.load(content).tolist()
    tokens, log_probs, scores = next_tensor(), next_tensor(), next_tensor()
    hypotheses = list(map(hypothesis, tokens.split(lengths), log_probs.split(lengths), scores))
    if content.tell() < len(packed):
        parts = [torch.from_numpy(np.load(content)).split(lengths) for _ in Rivals._fields]
        for each, rivals in zip(hypotheses, map(Rivals, *parts), strict=True):
            each["rivals"] = rivals
    rest = iter(hypotheses)
    return [list(islice(rest, count)) for count in counts]
