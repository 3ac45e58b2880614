"""Choosing what `adapt` returns: a checkpoint of the run, a mix of it with the parent, or the parent itself."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_docnmt.adaptation.trials import Trial
from fairseq_docnmt.analysis.choice import Contender, choose
from fairseq_docnmt.checkpoints.averaging import average_checkpoints
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.evaluation.dev_bleu import Measured
from fairseq_docnmt.translation.ensemble import Ensemble

logger = logging.getLogger(__name__)

_SHARES = (1.0, 0.65, 0.5, 0.25, 0.125)
"""Of the child in a mix with its parent, in the order in which they are tried."""
_WORTH_FORGETTING = 0.5
"""The lead in BLEU that the child needs over its first mix, which forgets far less (Wortsman et al. 2022)."""


@dataclass(frozen=True)
class Change:
    """The BLEU of the parent and of the saved model on one dev set."""

    before: float
    after: float
    p_value: float
    """Of the paired bootstrap."""
    sentences: int
    """Those that were translated."""
    beam: int
    signature: str


@dataclass(frozen=True)
class Comparison:
    """A trial, and the parent's score in it."""

    trial: Trial
    parent: Measured

    def measure(self, model: Ensemble) -> Measured:
        return self.trial.meter.measure(self.trial.translate(model))

    def change_to(self, after: Measured) -> Change:
        meter, trial = self.trial.meter, self.trial
        p_value = meter.p_value(self.parent, after)
        return Change(self.parent.bleu, after.bleu, p_value, len(trial.rows), trial.beam, meter.signature)


@dataclass(frozen=True)
class Outcome:
    checkpoint: Checkpoint
    share: float
    """The child's share in it. At 0 it is the parent."""
    label: str
    on_dev: Measured
    on_keep: Measured | None = None


@dataclass(frozen=True)
class Chooser:
    parent: Checkpoint
    dev: Comparison
    keep: Comparison | None
    max_drop: float
    cpu: bool

    def best_of(self, save_dir: Path) -> Outcome:
        """Return the run's best model that keeps the old domain, or the parent unless that leads it beyond noise."""
        unchanged = Outcome(self.parent, 0.0, "the parent", self.dev.parent, self.keep.parent if self.keep else None)
        finalists = (
            self._measured(each, 1.0, f"the model of update {each.updates:,}") for each in _finalists(save_dir)
        )
        child = max(finalists, key=lambda outcome: outcome.on_dev.bleu)
        share = _SHARES[1]
        mix = self._measured(self._mix(child, share), share, _label_of_mix(child, share))
        preferred = [mix, child] if child.on_dev.bleu - mix.on_dev.bleu <= _WORTH_FORGETTING else [child]
        chosen = next((each for each in preferred if self._beats(each, unchanged)), None)
        if chosen and self.keep:
            guarded = self._guarded(child, chosen, self.keep)
            chosen = guarded if guarded and self._beats(guarded, unchanged) else None
        return chosen or unchanged

    def _measured(self, checkpoint: Checkpoint, share: float, label: str) -> Outcome:
        on_dev = self.dev.measure(Ensemble.load(checkpoint, cpu=self.cpu))
        logger.info(f"{label} has {on_dev.bleu:.2f} BLEU on the dev set")
        return Outcome(checkpoint, share, label, on_dev)

    def _mix(self, child: Outcome, share: float) -> Checkpoint:
        return average_checkpoints([child.checkpoint, self.parent], [share, 1 - share])

    def _guarded(self, child: Outcome, first: Outcome, keep: Comparison) -> Outcome | None:
        """From `first` on, mix in ever more of the parent, until the old domain loses no more than is allowed."""
        for share in _SHARES[_SHARES.index(first.share) :]:
            is_first = share == first.share
            mix = first.checkpoint if is_first else self._mix(child, share)
            label = first.label if is_first else _label_of_mix(child, share)
            on_keep = keep.measure(Ensemble.load(mix, cpu=self.cpu))
            logger.info(f"{label} changes BLEU on --keep by {on_keep.bleu - keep.parent.bleu:+.2f}")
            if keep.parent.bleu - on_keep.bleu <= self.max_drop:
                return replace(first if is_first else self._measured(mix, share, label), on_keep=on_keep)
        return None

    def _beats(self, candidate: Outcome, parent: Outcome) -> bool:
        contenders = [Contender(each.label, (rank,), each.on_dev) for rank, each in enumerate((parent, candidate))]
        choice = choose(self.dev.trial.meter, contenders)
        if choice.index == 0:
            logger.info(f"the parent is chosen over {candidate.label}. {choice.reason}")
        return choice.index == 1


def _label_of_mix(child: Outcome, share: float) -> str:
    return f"a mix of {share:g} of {child.label} and {1 - share:g} of the parent"


def _finalists(save_dir: Path) -> Iterator[Checkpoint]:
    """Yield the last checkpoint and that of the lowest dev loss, since BLEU often rises after the loss has turned."""
    last, best = (Checkpoint(save_dir / f"checkpoint_{name}.pt") for name in ("last", "best"))
    yield last
    if best.updates != last.updates:
        yield best
