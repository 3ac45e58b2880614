"""Choosing a checkpoint ensemble on the dev set (Khan et al. 2018, Table 6)."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fairseq_docnmt.analysis.dev_set import DevSet
from fairseq_docnmt.analysis.subsets import Subset, SubsetSearch
from fairseq_docnmt.checkpoints.averaging import average, average_checkpoints
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, shared_languages
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.dev_bleu import DevBleu
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure

logger = logging.getLogger(__name__)

_NUMBERED = re.compile(r"checkpoint(\d+|_\d+_\d+|\.best_.+)\.pt")


@dataclass(frozen=True)
class Trial:
    name: str
    checkpoints: list[str]
    averaged: bool
    """Whether their weights were averaged into one model."""
    loss: float
    """Cross-entropy on the dev set, in nats a token."""
    bleu: float


@dataclass(frozen=True)
class Selection:
    checkpoints: list[str]
    path: str
    """The value for fairseq-generate's --path."""
    bleu: float
    best_single: str
    """The checkpoint with the lowest dev loss."""
    best_single_bleu: float
    tried: list[Trial]
    losses: dict[str, float]
    """The dev loss of every checkpoint, in the order of training."""
    signature: str = ""
    """Of the BLEU."""


def select(
    save_dir: str | Path,
    data: str | Path,
    *,
    subset: str = "valid",
    max_size: int = 8,
    last: int = 5,
    options: DecodingOptions | None = None,
    tokenize: str | None = None,
    straight_quotes: bool = False,
    cpu: bool = False,
) -> Selection:
    """Score each checkpoint once, search subsets on those probabilities, and decode a short list. If an average of
    weights wins, it is saved in `save_dir`."""
    if min(max_size, last) < 1:
        raise UserError("--max-size and --last must be 1 or more.")
    _refuse_test_set(DataFolder(data), subset)
    run = _Run(Path(save_dir), data, subset, cpu, options.context_window if options else None)
    search = SubsetSearch(np.stack([run.log_probs(run.load([checkpoint])) for checkpoint in run.checkpoints]))
    bleu = DevBleu(run.dev.references, tokenize, straight_quotes)
    trials: list[Trial] = []
    for (members, averaged), name in _short_list(run, search, max_size, last).items():
        logger.info(f"decoding {subset} with the {name}")
        chosen = [run.checkpoints[index] for index in members]
        ensemble = run.load([average_checkpoints(chosen)] if averaged else chosen)
        lines = translate_to_measure(ensemble, options, run.dev.rows)
        loss = -float(run.log_probs(ensemble).mean()) if averaged else search.loss(members)
        trials.append(Trial(name, list(map(str, chosen)), averaged, loss, bleu(lines)))
        del ensemble  # Or it would stay in memory while the next one loads.

    # A tie goes to what is cheapest to decode with.
    winner = max(trials, key=lambda trial: (trial.bleu, -(1 if trial.averaged else len(trial.checkpoints))))
    paths = winner.checkpoints
    if winner.averaged:
        paths = [str(Path(save_dir, f"average_{'_'.join(short_name(path) for path in paths)}.pt"))]
        average(winner.checkpoints, paths[0])
    losses = {str(checkpoint): search.loss((index,)) for index, checkpoint in enumerate(run.checkpoints)}
    single, joined = trials[0], ":".join(paths)
    return Selection(paths, joined, winner.bleu, single.checkpoints[0], single.bleu, trials, losses, bleu.signature)


def short_name(path: str) -> str:
    return Path(path).stem.removeprefix("checkpoint").strip("_.").replace("_", "-")


class _Run:
    def __init__(self, save_dir: Path, data: str | Path, subset: str, cpu: bool, window: int | None) -> None:
        self.data, self.cpu, self.window = data, cpu, window
        numbered = [path for path in save_dir.glob("checkpoint*.pt") if _NUMBERED.fullmatch(path.name)]
        numbered.sort(key=lambda path: (".best_" in path.name, path))
        best, last = (list(map(Checkpoint, save_dir.glob(f"checkpoint_{name}.pt"))) for name in ("best", "last"))
        checkpoints: list[Checkpoint] = []
        for other in [*map(Checkpoint, numbered), *best, *last]:  # Many are copies.
            checkpoints += [] if other.updates in [checkpoint.updates for checkpoint in checkpoints] else [other]
        if not checkpoints:
            raise UserError(f"{save_dir} holds no checkpoint. Name the --save-dir of a fairseq-train run.")
        self.checkpoints = sorted(checkpoints, key=lambda checkpoint: checkpoint.updates)
        self.fairseqs_best = [i for i, c in enumerate(self.checkpoints) if best and c.updates == best[0].updates][:1]
        languages = shared_languages(self.checkpoints, data, "--data")
        self.dev = DevSet.load(data, subset, languages, self.load(self.checkpoints[:1]).context.depth)

    def load(self, checkpoints: list[Checkpoint]) -> Ensemble:
        return Ensemble.load(checkpoints, data=self.data, cpu=self.cpu, context_window=self.window)

    def log_probs(self, ensemble: Ensemble) -> np.ndarray:
        return torch.cat(ensemble.log_probs(list(filter(ensemble.takes, self.dev.examples)))).numpy()


def _short_list(run: _Run, search: SubsetSearch, max_size: int, last: int) -> dict[tuple[Subset, bool], str]:
    """Members, and whether to average them, with a name. The lowest-loss checkpoint comes first."""
    by_size = search.best_of_each_size(max_size)
    lowest, latest = min(by_size, key=search.loss), tuple(search.members[-last:])
    entries = [
        (by_size[0], False, "best single checkpoint"),
        *(((index,), False, "checkpoint_best.pt") for index in run.fairseqs_best),
        (lowest, False, "lowest-loss ensemble"),
        *((members, False, f"best ensemble of {len(members)}") for members in by_size[1:3]),
        (latest, False, f"last {len(latest)}"),
        (latest, len(latest) > 1, f"average of the last {len(latest)}"),
        (lowest, len(lowest) > 1, "average of the lowest-loss ensemble"),
    ]
    names: dict[tuple[Subset, bool], str] = {}
    for members, averaged, name in entries:
        names.setdefault((members, averaged), name)
    return names


def _refuse_test_set(folder: DataFolder, subset: str) -> None:
    splits = folder.manifest["splits"] if folder.manifest else {}
    if splits.get(folder.split_name(subset), {}).get("role", subset.rstrip("0123456789")) == "test":
        raise UserError(f"{subset} is a test set, and a choice made on it cannot be reported. Name a dev set.")
