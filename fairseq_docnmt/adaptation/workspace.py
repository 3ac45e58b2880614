"""The folder in which one job keeps its text, its plan and its checkpoints, so that it can resume."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fairseq_docnmt.adaptation.trials import Baseline
from fairseq_docnmt.atomic import take_lock, write_text
from fairseq_docnmt.corpus.aligned import Row


@dataclass(frozen=True)
class Plan:
    """All that was decided before training. It depends on the clock, so a later call must not decide it again."""

    read: int
    dropped: dict[str, int]
    clean: int
    """The training pairs that are left."""
    trained_on: int
    flags: list[str]
    dev: Baseline
    keep: Baseline | None


@dataclass(frozen=True)
class Workspace:
    path: Path

    @classmethod
    @contextmanager
    def open(cls, work: Path, settings: object, texts: Iterable[Iterable[Row]]) -> Iterator["Workspace"]:
        """Each job has its own folder in `work`, so other text or settings neither resume it nor destroy it."""
        digest = hashlib.sha256(repr(settings).encode())
        for rows in texts:
            digest.update(b"\0")
            for row in rows:
                digest.update(repr((row.texts, row.opens_document)).encode())
        path = work / f"job-{digest.hexdigest()[:8]}"
        path.mkdir(parents=True, exist_ok=True)
        lock = take_lock(path / ".lock", f"Another `docnmt adapt` is doing this job in {path}. Wait for it to end.")
        try:
            yield cls(path)
        finally:
            lock.release()

    @property
    def parent(self) -> Path:
        return self.path / "parent.pt"

    @property
    def dropped(self) -> Path:
        return self.path / "dropped.tsv"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def run(self) -> Path:
        return self.path / "run"

    @property
    def log(self) -> Path:
        return self.path / "train.log"

    def text(self, name: str) -> Path:
        """Return the prefix of a text that the job has written."""
        return self.path / "text" / name

    def read_plan(self) -> Plan | None:
        if not (self._plan.exists() and self.data.exists()):
            return None
        stored: dict[str, Any] = json.loads(self._plan.read_text("utf-8"))
        for name in filter(stored.get, ("dev", "keep")):
            stored[name] = Baseline(**stored[name])
        return Plan(**stored)

    def write_plan(self, plan: Plan) -> None:
        write_text(self._plan, json.dumps(asdict(plan), ensure_ascii=False, indent=1) + "\n")

    @property
    def _plan(self) -> Path:
        return self.path / "plan.json"
