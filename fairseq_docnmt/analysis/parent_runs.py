"""Finding the models that runs started from, so that `select` can prefer them."""

from collections.abc import Iterator
from pathlib import Path

from fairseq_docnmt.analysis.runs import Run
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.checkpoints.parents import parent_languages
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.errors import UserError


def find_parents(named: list[Run], data: str | Path) -> tuple[list[Run], list[str]]:
    """Return the parents that are not among the named runs, and why any other had to be left out.

    A parent that is among them is marked in its run's `parents`.
    """
    found: list[Run] = []
    left_out = []
    for run in reversed(named):  # Children go first, so that a file is known as a parent before its own turn.
        if run.parents and Path(run.name).is_file():
            continue  # It stands for a parent that has moved, and brings in no more than that parent would.
        child = run.checkpoints[-1]
        for path, fingerprint in _recorded_parents(child):
            if _mark_parent([*named, *found], child, fingerprint):
                continue
            try:
                parent = _read_parent(path, child, fingerprint)
                lender = data if parent.languages else _folder_for_stock(parent, child, data)
            except UserError as error:
                left_out.append(f"the parent of {run.name} is left out: {error}")
                continue
            found.append(Run(str(parent), [parent], lender, is_named=False, parents={0}))
    return found, left_out


def _recorded_parents(child: Checkpoint) -> list[tuple[str, str | None]]:
    """Return each parent's path as it was typed, and the fingerprint of its weights if the run kept one."""
    if len(child.lineage) == 1:
        return []
    stage = child.lineage[-1]
    paths = stage.get("parents")
    if not paths:  # fairseq itself loaded the parent.
        flags = ("finetune_from_model", "continue_once", "restore_file")
        paths = list(filter(None, (child.setting("checkpoint", flag) for flag in flags)))[:1]
    fingerprints = stage.get("parent_fingerprints") or [None] * len(paths)
    return list(zip(paths, fingerprints, strict=False))


def _is_parent(candidate: Checkpoint, child: Checkpoint, fingerprint: str | None) -> bool:
    own = candidate.lineage[-1]
    ancestors = [(stage.get("id"), stage.get("updates")) for stage in child.lineage[:-1]]
    if (own.get("id"), own.get("updates")) not in ancestors:  # This spares reading the weights of most candidates.
        return False
    return fingerprint is None or candidate.fingerprint == fingerprint


def _mark_parent(runs: list[Run], child: Checkpoint, fingerprint: str | None) -> bool:
    """Mark the child's parent in the run that holds it, and return whether one does."""
    for run in runs:
        for index, checkpoint in enumerate(run.checkpoints):
            if _is_parent(checkpoint, child, fingerprint):
                run.parents.add(index)
                return True
    return False


def _read_parent(path: str, child: Checkpoint, fingerprint: str | None) -> Checkpoint:
    problem = "is not there any more"
    for place in _places(Path(path), child):
        candidate = Checkpoint(place)
        if _is_parent(candidate, child, fingerprint):
            return candidate
        problem = "is no longer the model that the run started from"
    raise UserError(f"{path} {problem}. If you have that model elsewhere, name its file beside the run.")


def _places(path: Path, child: Checkpoint) -> Iterator[Path]:
    """Yield the files that a path may mean. Training may have been started in any folder above the run's."""
    for folder in [Path(), *child.path.resolve().parents]:
        if (folder / path).is_file() and not (folder / path).samefile(child.path):
            yield folder / path


def _folder_for_stock(parent: Checkpoint, child: Checkpoint, data: str | Path) -> str | Path:
    """Return a data folder with a stock parent's own dictionaries. Equal sizes, which is all it records, prove nothing."""
    dictionaries = child.init_dicts()
    if dictionaries and DataFolder(dictionaries).manifest:
        return dictionaries
    own = child.languages  # Without --init-dicts, fairseq loaded it into the child's vocabulary.
    if own and child.task_setting("init_dicts"):
        own = parent_languages(parent, own, dictionaries) if dictionaries else None
    symbols = [side.dictionary.symbols for side in DataFolder(data).languages().sides]
    if own and symbols == [side.dictionary.symbols for side in own.sides]:
        return data
    raise UserError(
        f"{parent} is a stock fairseq checkpoint, which cannot read text. Use `docnmt import`, and name the result "
        "beside the run."
    )
