"""The runs among which `select` chooses, read from save folders and checkpoint files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.errors import UserError

_NUMBERED = re.compile(r"checkpoint(\d+|_\d+_\d+|\.best_.+)\.pt")


@dataclass(eq=False)
class Run:
    """The checkpoints of one stage of training, in the order in which they were saved."""

    name: str
    checkpoints: list[Checkpoint]
    data: str | Path
    """The data folder that lends its dictionaries and pipeline to stock checkpoints."""
    is_named: bool = True
    """False for a parent that was found through its child's lineage."""
    fairseqs_best: int | None = None
    """Which checkpoint is `checkpoint_best.pt`."""
    parents: set[int] = field(default_factory=set)
    """Which checkpoints another run started from."""

    @property
    def stages(self) -> int:
        """The number of stages of training behind it, its own included. A parent has fewer than its child."""
        return len(self.checkpoints[-1].lineage)


def read_runs(paths: Sequence[str | Path], data: str | Path) -> list[Run]:
    """Read each folder as a run, and the files of one stage as another. The result has parents before children."""
    distinct: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise UserError(f"{path} does not exist. Name the --save-dir of a fairseq-train run, or a checkpoint.")
        distinct.setdefault(path.resolve(), path)
    if not distinct:
        raise UserError("Name at least one run: the --save-dir of fairseq-train, or a checkpoint.")
    runs = []
    files_by_stage: dict[object, list[Checkpoint]] = {}
    for path in distinct.values():
        if path.is_dir():
            runs.append(_read_folder(path, data))
        else:
            checkpoint = Checkpoint(path)
            files_by_stage.setdefault(_stage_of(checkpoint), []).append(checkpoint)
    for files in files_by_stage.values():
        checkpoints = _without_copies(files)
        name = checkpoints[0].path if len(checkpoints) == 1 else checkpoints[0].path.parent
        runs.append(Run(str(name), checkpoints, data))
    return sorted(runs, key=lambda run: run.stages)


def _read_folder(save_dir: Path, data: str | Path) -> Run:
    numbered = [path for path in save_dir.glob("checkpoint*.pt") if _NUMBERED.fullmatch(path.name)]
    numbered.sort(key=lambda path: (".best_" in path.name, path))
    best = [Checkpoint(path) for path in save_dir.glob("checkpoint_best.pt")]
    last = [Checkpoint(path) for path in save_dir.glob("checkpoint_last.pt")]
    checkpoints = _without_copies([*map(Checkpoint, numbered), *best, *last])
    if not checkpoints:
        raise UserError(f"{save_dir} holds no checkpoint. Name the --save-dir of a fairseq-train run.")
    updates = [checkpoint.updates for checkpoint in checkpoints]
    fairseqs_best = updates.index(best[0].updates) if best else None
    return Run(str(save_dir), checkpoints, data, fairseqs_best=fairseqs_best)


def _stage_of(checkpoint: Checkpoint) -> object:
    """Return a key that files share if one run saved them side by side. An average or a stock file stands alone."""
    stage = checkpoint.lineage[-1]
    if "id" not in stage or "average_of" in stage:
        return checkpoint.path
    return checkpoint.path.parent, stage["id"]


def _without_copies(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    by_updates: dict[int, Checkpoint] = {}
    for checkpoint in checkpoints:
        by_updates.setdefault(checkpoint.updates, checkpoint)
    return [by_updates[updates] for updates in sorted(by_updates)]
