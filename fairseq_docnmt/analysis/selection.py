"""Choosing on the dev set among runs, their parents and their checkpoint ensembles (Khan et al. 2018, Table 6)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_docnmt.analysis.choice import Contender, choose
from fairseq_docnmt.analysis.parent_runs import find_parents
from fairseq_docnmt.analysis.runs import Run, read_runs
from fairseq_docnmt.analysis.scored_runs import RunScorer, ScoredRun, have_same_ids, reference_log_probs
from fairseq_docnmt.analysis.short_list import Entry, combinations_within, ensemble_across, single_checkpoints
from fairseq_docnmt.checkpoints.averaging import average, average_checkpoints
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.dev_bleu import DevBleu, Measured
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure

logger = logging.getLogger(__name__)

_RUNS_COMBINED = 2
"""The most runs whose own ensembles and averages are decoded."""


@dataclass(frozen=True)
class Trial:
    """A checkpoint, an ensemble or an average that translated the dev set."""

    name: str
    checkpoints: list[str]
    averaged: bool
    """Whether their weights were averaged into one model."""
    loss: float
    """Cross-entropy on the dev set, in nats a token. Losses compare only within one vocabulary."""
    bleu: float
    runs: list[str] = field(default_factory=list)
    """The save folders or files that its checkpoints come from."""
    is_within_noise: bool = True
    """Whether its gap to the highest BLEU is noise."""
    is_chosen: bool = False


@dataclass(frozen=True)
class Selection:
    """What `select` chose, and all that it tried."""

    checkpoints: list[str]
    path: str
    """The value for fairseq-generate's --path."""
    bleu: float
    best_single: str
    """The checkpoint with the lowest dev loss. Of several named runs, it is that of the run where it scores best."""
    best_single_bleu: float
    tried: list[Trial]
    losses: dict[str, float]
    """The dev loss of every checkpoint of the named runs, in the order of training."""
    signature: str = ""
    """Of the BLEU."""
    reason: str = ""
    data: str | None = None
    """A data folder in the chosen model's vocabulary, as fairseq-generate needs. None if none is known."""
    left_out: list[str] = field(default_factory=list)
    """For each run or parent that could not take part, the reason."""


def select(
    save_dir: str | Path | Sequence[str | Path],
    data: str | Path,
    *,
    subset: str = "valid",
    max_size: int = 8,
    last: int = 5,
    no_parent: bool = False,
    highest_bleu: bool = False,
    options: DecodingOptions | None = None,
    tokenize: str | None = None,
    straight_quotes: bool = False,
    cpu: bool = False,
) -> Selection:
    """Choose the simplest model that is within noise of the best on the dev set, or else that with the `highest_bleu`.

    `save_dir` is one or more save folders or checkpoint files. Their parents take part too, unless `no_parent`. Each
    checkpoint is scored once, and a short list is decoded. If an average of weights wins, it is saved in its run's folder.
    """
    if min(max_size, last) < 1:
        raise UserError("--max-size and --last must be 1 or more.")
    _refuse_test_set(DataFolder(data), subset)
    named = read_runs([save_dir] if isinstance(save_dir, str | Path) else save_dir, data)
    parents, left_out = ([], []) if no_parent else find_parents(named, data)
    scorer = RunScorer(data, subset, cpu, options.context_window if options else None)
    runs, unfit = _score_runs(scorer, named, parents)
    left_out += unfit
    for reason in left_out:
        logger.warning(reason)

    trials = _Trials(scorer, DevBleu(runs[0].dev.references, tokenize, straight_quotes), options)
    trials.decode_short_list(runs, max_size, last)
    entries = list(trials.measured)
    contenders = [Contender(_label(entry), entry.complexity, trials.measured[entry]) for entry in entries]
    choice = choose(trials.meter, contenders, highest_bleu=highest_bleu)
    winner = entries[choice.index]
    tried = []
    for entry, is_within_noise in zip(entries, choice.within_noise, strict=True):
        tried.append(trials.report(entry, is_within_noise, is_chosen=entry is winner))

    named_runs = [scored for scored in runs if scored.run.is_named]
    best_single = max((single_checkpoints(scored)[0] for scored in named_runs), key=trials.bleu)
    paths = _saved(winner)
    return Selection(
        checkpoints=paths,
        path=":".join(paths),
        bleu=trials.bleu(winner),
        best_single=str(best_single.checkpoints[0]),
        best_single_bleu=trials.bleu(best_single),
        tried=tried,
        losses={path: loss for scored in named_runs for path, loss in scored.losses.items()},
        signature=trials.meter.signature,
        reason=choice.reason,
        data=_data_for(winner.runs[-1]),
        left_out=left_out,
    )


def short_name(path: str) -> str:
    """Return a checkpoint's name within its run, such as `3` or `best`."""
    return Path(path).stem.removeprefix("checkpoint").strip("_.").replace("_", "-")


class _Trials:
    """Decodes the dev set once with each entry of the short list, and keeps the scores."""

    def __init__(self, scorer: RunScorer, meter: DevBleu, options: DecodingOptions | None) -> None:
        self.scorer, self.meter, self.options = scorer, meter, options
        self.measured: dict[Entry, Measured] = {}
        self._losses_of_averages: dict[Entry, float] = {}

    def decode_short_list(self, runs: list[ScoredRun], max_size: int, last: int) -> None:
        """Decode every run's single checkpoints, but combine only those of the runs that then lead."""
        best_of_run = {}
        for scored in runs:
            singles = [self._measure(entry) for entry in single_checkpoints(scored)]
            if scored.run.is_named:
                best_of_run[scored] = max(singles, key=lambda measured: measured.bleu)
        ranked = sorted(best_of_run, key=lambda scored: -best_of_run[scored].bleu)
        combinable = [scored for scored in ranked if len(scored.run.checkpoints) > 1]
        entries = []
        for scored in combinable[:_RUNS_COMBINED]:
            if self.meter.is_within_noise(best_of_run[scored], best_of_run[combinable[0]]):
                entries += combinations_within(scored, max_size, last)
        entries += ensemble_across([scored for scored in best_of_run if scored.shares_vocabulary(ranked[0])], max_size)
        for entry in entries:
            self._measure(entry)

    def bleu(self, entry: Entry) -> float:
        return self.measured[entry].bleu

    def report(self, entry: Entry, is_within_noise: bool, is_chosen: bool) -> Trial:
        paths = [str(checkpoint) for checkpoint in entry.checkpoints]
        runs = [scored.run.name for scored in entry.runs]
        loss = self._losses_of_averages.get(entry, entry.loss)
        return Trial(entry.name, paths, entry.averaged, loss, self.bleu(entry), runs, is_within_noise, is_chosen)

    def _measure(self, entry: Entry) -> Measured:
        if entry not in self.measured:
            logger.info(f"decoding {self.scorer.subset} with {_label(entry)}")
            scored, members = entry.runs[-1], list(entry.checkpoints)
            ensemble = self.scorer.load([average_checkpoints(members)] if entry.averaged else members, scored.run)
            self.measured[entry] = self.meter.measure(translate_to_measure(ensemble, self.options, scored.dev.rows))
            if entry.averaged:
                self._losses_of_averages[entry] = -float(reference_log_probs(ensemble, scored.dev).mean())
        return self.measured[entry]


def _score_runs(scorer: RunScorer, named: list[Run], parents: list[Run]) -> tuple[list[ScoredRun], list[str]]:
    """Score the runs that can translate the dev set, and say why the others cannot. One named run must be able to."""
    scored, left_out = [], []
    for run in [*named, *parents]:
        try:
            scored.append(scorer.score(run))
        except UserError as error:
            if run is named[-1] and not scored:
                raise
            left_out.append(f"{run.name} is left out: {error}")
    return scored, left_out


def _label(entry: Entry) -> str:
    if len(entry.checkpoints) == 1:
        return str(entry.checkpoints[0])
    return f"the {entry.name} ({', '.join(scored.run.name for scored in entry.runs)})"


def _saved(winner: Entry) -> list[str]:
    """Return the files to decode with. An average is written first."""
    paths = [str(checkpoint) for checkpoint in winner.checkpoints]
    if not winner.averaged:
        return paths
    output = Path(paths[0]).with_name(f"average_{'_'.join(map(short_name, paths))}.pt")
    average(winner.checkpoints, output)
    return [str(output)]


def _data_for(scored: ScoredRun) -> str | None:
    """Return a data folder with a run's dictionaries: the given one if it has them, or else the one it trained on."""
    names = [side.language for side in scored.languages.sides]
    for folder in filter(None, (scored.run.data, scored.run.checkpoints[-1].task_setting("data"))):
        try:
            if have_same_ids(scored.languages, DataFolder(folder).languages(*names)):
                return str(folder)
        except UserError:
            continue  # It has moved, or the model was imported and never had one.
    return None


def _refuse_test_set(folder: DataFolder, subset: str) -> None:
    splits = folder.manifest["splits"] if folder.manifest else {}
    if splits.get(folder.split_name(subset), {}).get("role", subset.rstrip("0123456789")) == "test":
        raise UserError(f"{subset} is a test set, and a choice made on it cannot be reported. Name a dev set.")
