"""The models that are worth a decode of the dev set, judged by their losses."""

from dataclasses import dataclass, field

import numpy as np

from fairseq_docnmt.analysis.scored_runs import ScoredRun
from fairseq_docnmt.analysis.subsets import Subset, SubsetSearch
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint


@dataclass(frozen=True)
class Entry:
    """One checkpoint, an ensemble or an average. Entries of the same model are equal, whatever their names."""

    name: str = field(compare=False)
    runs: tuple[ScoredRun, ...]
    checkpoints: tuple[Checkpoint, ...]
    averaged: bool
    loss: float = field(compare=False)
    """Of the checkpoints as an ensemble."""

    @property
    def complexity(self) -> tuple[bool, int, int]:
        """A key that sorts one model before an average, before an ensemble; then by members, then parents first."""
        is_ensemble = len(self.checkpoints) > 1 and not self.averaged
        return is_ensemble, len(self.checkpoints), max(scored.run.stages for scored in self.runs)


def single_checkpoints(scored: ScoredRun) -> list[Entry]:
    """List a run's lowest-loss checkpoint first, and then fairseq's best and any that another run started from."""
    run = scored.run
    is_parent_alone = run.parents and len(run.checkpoints) == 1
    lowest = scored.search.best_of_each_size(1)[0]
    entries = [_entry("parent" if is_parent_alone else "best single checkpoint", scored, lowest)]
    if run.fairseqs_best is not None:
        entries.append(_entry("checkpoint_best.pt", scored, (run.fairseqs_best,)))
    entries += [_entry("parent", scored, (index,)) for index in sorted(run.parents)]
    return entries


def combinations_within(scored: ScoredRun, max_size: int, last: int) -> list[Entry]:
    """List the ensembles and averages of one run's checkpoints."""
    by_size = scored.search.best_of_each_size(max_size)
    lowest = min(by_size, key=scored.search.loss)
    latest = tuple(scored.search.members[-last:])
    return [
        _entry("lowest-loss ensemble", scored, lowest),
        *(_entry(f"best ensemble of {len(members)}", scored, members) for members in by_size[1:3]),
        _entry(f"last {len(latest)}", scored, latest),
        _entry(f"average of the last {len(latest)}", scored, latest, averaged=len(latest) > 1),
        _entry("average of the lowest-loss ensemble", scored, lowest, averaged=len(lowest) > 1),
    ]


def ensemble_across(runs: list[ScoredRun], max_size: int) -> list[Entry]:
    """List the lowest-loss ensemble of runs that share a vocabulary, if it draws on more than one of them."""
    if len(runs) < 2:
        return []
    pool = [(scored, checkpoint) for scored in runs for checkpoint in scored.run.checkpoints]
    search = SubsetSearch(np.concatenate([scored.log_probs for scored in runs]))
    lowest = min(search.best_of_each_size(max_size), key=search.loss)
    owners = tuple(dict.fromkeys(pool[index][0] for index in lowest))
    if len(owners) < 2:
        return []
    checkpoints = tuple(pool[index][1] for index in lowest)
    return [Entry("ensemble across runs", owners, checkpoints, False, search.loss(lowest))]


def _entry(name: str, scored: ScoredRun, members: Subset, averaged: bool = False) -> Entry:
    checkpoints = tuple(scored.run.checkpoints[index] for index in members)
    return Entry(name, (scored,), checkpoints, averaged, scored.search.loss(members))
