"""Runs on one dev set, whatever their vocabularies: each checkpoint's probabilities, and any model's translation."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from fairseq_docnmt.analysis.dev_set import DevSet
from fairseq_docnmt.analysis.runs import Run
from fairseq_docnmt.analysis.subsets import SubsetSearch
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, shared_languages
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.translation.ensemble import Ensemble


@dataclass(eq=False)
class ScoredRun:
    """A run, with the dev set in its own vocabulary."""

    run: Run
    languages: Languages
    dev: DevSet
    log_probs: np.ndarray
    """(checkpoints, reference tokens), in nats."""

    @cached_property
    def search(self) -> SubsetSearch:
        return SubsetSearch(self.log_probs)

    @cached_property
    def losses(self) -> dict[str, float]:
        """The dev loss of each checkpoint, by its path."""
        return {str(each): self.search.loss((index,)) for index, each in enumerate(self.run.checkpoints)}

    def shares_vocabulary(self, other: "ScoredRun") -> bool:
        """Return whether both scored the same tokens, so that their losses compare and they can form an ensemble."""
        return have_same_ids(self.languages, other.languages) and self.log_probs.shape[1] == other.log_probs.shape[1]


class RunScorer:
    """Loads one model after another, and scores it on a dev set of a data folder."""

    def __init__(self, data: str | Path, subset: str, cpu: bool, window: int | None) -> None:
        self.folder, self.subset, self.cpu, self.window = DataFolder(data), subset, cpu, window
        self._first: ScoredRun | None = None

    def load(self, checkpoints: list[Checkpoint], run: Run) -> Ensemble:
        return Ensemble.load(checkpoints, data=run.data, cpu=self.cpu, context_window=self.window)

    def score(self, run: Run) -> ScoredRun:
        """Score each of a run's checkpoints. A run that cannot translate the dev set is refused."""
        languages = shared_languages(run.checkpoints, run.data, "--data")
        depth = self.load(run.checkpoints[:1], run).context.depth
        dev = self._dev_set(run, languages, depth)
        log_probs = [reference_log_probs(self.load([checkpoint], run), dev) for checkpoint in run.checkpoints]
        scored = ScoredRun(run, languages, dev, np.stack(log_probs))
        self._first = self._first or scored
        return scored

    def _dev_set(self, run: Run, languages: Languages, depth: int) -> DevSet:
        stored = self.folder.languages(*(side.language for side in languages.sides))
        if have_same_ids(languages, stored):
            dev = DevSet.load(self.folder.path, self.subset, languages, depth)
        else:
            dev = DevSet.encode(self._raw_rows(run, languages, stored), languages, depth)
        # Without raw text, the references are what each model's own pipeline makes of the stored tokens.
        if self._first and dev.references != self._first.dev.references:
            raise UserError(
                f"{run.name} and {self._first.run.name} do not read {self.folder.path} as the same text. Give --data "
                "a folder from `docnmt prepare`, in the direction of both."
            )
        return dev

    def _raw_rows(self, run: Run, languages: Languages, stored: Languages) -> list[Row]:
        has_raw_text = self.folder.manifest and languages.has_direction_of(self.folder.languages())
        if not has_raw_text or languages.source.pipeline is None:
            languages.require_same(stored, run.name, self.folder.path)
        return list(self.folder.raw_text(self.subset).sentences())


def reference_log_probs(ensemble: Ensemble, dev: DevSet) -> np.ndarray:
    """Return the log-probability of each reference token, in the sentences that the model takes."""
    examples = list(filter(ensemble.takes, dev.examples))
    if not examples:
        raise UserError("Every sentence of the dev set has more tokens than the model takes. Use shorter sentences.")
    return torch.cat(ensemble.log_probs(examples)).numpy()


def have_same_ids(first: Languages, second: Languages) -> bool:
    """Return whether the dictionaries are the same, or extend one imported vocabulary."""
    try:
        first.require_same(second, "one", "the other")
    except UserError:
        return False
    return True
