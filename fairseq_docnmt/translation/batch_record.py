"""The finished batches of a run, kept beside its output so that the same command can go on after a kill.

The same command asks for the same batches in the same order. So the record is only appended to, and is read again from
its start. An entry is a size, a seal, and tickets with their hypotheses. The seal is a digest of the hypotheses and of all that decided
them, so one comparison finds an entry that is stale, torn or damaged, and the record is cut off there.
"""

import hashlib
import io
import logging
import os
import stat
import struct
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import torch
from tqdm import tqdm

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.flow import Hypothesis
from fairseq_docnmt.search.members import Rivals, hypothesis
from fairseq_docnmt.translation.fingerprints import batch_fingerprint

logger = logging.getLogger(__name__)

_HEAD = struct.Struct("<QQ32s")
_TICKET_BYTES = 8
_TENSORS = ("tokens", "positional_scores", "score")

Found = list[list[Hypothesis]]
Ended = dict[int, list[Hypothesis]]
"""By ticket."""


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
        ended = self.recall_some(dict(enumerate(batch)), is_whole=True)
        return None if ended is None else list(ended.values())

    def add(self, batch: Sequence[Example], found: Found) -> None:
        self.add_some(dict(enumerate(batch)), dict(enumerate(found)))

    def recall_some(self, waiting: Mapping[int, Example], *, is_whole: bool = False) -> Ended | None:
        """The same, for a search that ends any of the sentences that are `waiting`."""
        with self._giving_up_on_errors():
            if self._file:
                return self._read_entry(self._file, waiting, is_whole)
        return None

    def add_some(self, waiting: Mapping[int, Example], ended: Ended) -> None:
        with self._giving_up_on_errors():
            if self._file:
                packed = array("q", ended).tobytes() + _pack(list(ended.values()))
                seal = self._seal([waiting[ticket] for ticket in ended], packed)
                self._file.write(_HEAD.pack(len(packed), len(ended), seal) + packed)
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

    def _read_entry(self, file: IO[bytes], waiting: Mapping[int, Example], is_whole: bool) -> Ended | None:
        start = file.tell()
        left = os.fstat(file.fileno()).st_size - start
        if not left:
            return None
        size, count, seal = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        packed = file.read(size) if size < left else b""
        tickets = array("q", packed[: _TICKET_BYTES * min(count, len(packed) // _TICKET_BYTES)])
        fits = len(tickets) == count and (
            list(tickets) == list(waiting) if is_whole else waiting.keys() >= set(tickets)
        )
        if fits and seal == self._seal([waiting[ticket] for ticket in tickets], packed):
            if start == 0:
                _tell(logging.INFO, f"going on where an earlier run stopped, from {self.path}")
            return dict(zip(tickets, _unpack(packed[_TICKET_BYTES * count :]), strict=True))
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
