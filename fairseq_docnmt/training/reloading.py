"""What follows fairseq's loading of a checkpoint: mending the trainer's state, and seeing whether work is left."""

import ast
import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fairseq import checkpoint_utils
from fairseq.data import EpochBatchIterator
from fairseq.dataclass.configs import CheckpointConfig
from fairseq.optim.lr_scheduler import LR_SCHEDULER_REGISTRY
from fairseq.trainer import Trainer

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.training.continuing import continue_run
from fairseq_docnmt.training.plateau import ResumablePlateau
from fairseq_docnmt.training.settings import FOR_PARENTS, Changes, changed_settings, described, flat_settings
from fairseq_docnmt.training.timed_decay import TimedDecay

logger = logging.getLogger(__name__)

_SECONDS_AN_HOUR = 3600


@functools.cache
def install() -> None:
    """fairseq has no hook between loading a checkpoint and the first update, and a finished run reaches no other."""
    LR_SCHEDULER_REGISTRY["reduce_lr_on_plateau"] = ResumablePlateau
    checkpoint_utils.load_checkpoint = functools.partial(_load, checkpoint_utils.load_checkpoint)


def _load(stock_load: Callable[..., Any], settings: CheckpointConfig, trainer: Trainer, **keywords: Any) -> Any:
    extra_state, batches = stock_load(settings, trainer, **keywords)
    if hasattr(trainer.task, "parent_to_continue") and (parent := trainer.task.parent_to_continue()):
        batches = continue_run(trainer, parent)
        _take_pending_step(trainer, parent.state["extra_state"])
    elif extra_state is not None and trainer.get_num_updates():
        _take_pending_step(trainer, extra_state)
    if isinstance(trainer.lr_scheduler, TimedDecay):
        trainer.lr_scheduler.seconds_trained = trainer.cumulative_training_time
        trainer.lr_step_update()
    if hasattr(trainer.task, "after_loading"):
        trainer.task.after_loading(trainer, batches)
    return extra_state, batches


def _take_pending_step(trainer: Trainer, extra_state: dict[str, Any]) -> None:
    """At an epoch's end, fairseq saves before it shows the dev loss to the scheduler."""
    position, when = extra_state["train_iterator"], trainer.cfg.dataset
    if not isinstance(trainer.lr_scheduler, ResumablePlateau) or trainer.cfg.checkpoint.reset_lr_scheduler:
        return
    epoch, every = position["epoch"] - 1, when.validate_interval_updates
    # A run that stops validates once more, which an unbroken one would not have done.
    was_due = epoch % when.validate_interval == 0 or (every > 0 and trainer.get_num_updates() % every == 0)
    if position["iterations_in_epoch"] == 0 and was_due:
        trainer.lr_step(epoch, extra_state.get("val_loss"))


@dataclass(frozen=True)
class Reloaded:
    """A trainer into which fairseq has just loaded `checkpoint`."""

    trainer: Trainer
    batches: EpochBatchIterator
    checkpoint: Checkpoint
    updates: int
    """Those that count towards --max-update."""

    def go_on(self) -> None:
        """For a checkpoint of the same run: exit if the run has ended, but never for settings that it did not have."""
        command = self.trainer.cfg
        changes, folder = changed_settings(self.checkpoint, command), command.checkpoint.save_dir
        self._apply_to_optimizer(changes)
        if limit := self._limit_reached():
            if differences := described(changes) or self._limit_passed():
                raise UserError(
                    f"{folder} holds a finished run with {differences}, so nothing would be trained. Take a new "
                    f"--save-dir or, to train on, change {limit}."
                )
            logger.info(f"done training: {limit} ended this run at update {self.checkpoint.updates}")
            raise SystemExit(0)
        if too_late := {name: changes[name] for name in FOR_PARENTS if name in changes}:
            raise UserError(f"The run in {folder} started with {described(too_late)}. Take a new --save-dir.")
        if self.updates != self.trainer.get_num_updates():
            raise UserError(
                f"{self.checkpoint} holds no optimiser, so its run cannot resume. Add --reset-optimizer, which "
                "restarts the warm-up and the count of updates, or give it to --init-from with a new --save-dir."
            )
        if changes:
            logger.warning(f"the run goes on with new settings; until now it had {described(changes)}")

    def branch_off(self, has_same_dev_set: bool) -> None:
        """For a checkpoint of another run, whose counts --restore-file or --keep-optimizer may bring in."""
        if limit := self._limit_reached():
            raise UserError(
                f"{self.checkpoint} brings its own counts of epochs and updates, which have reached {limit}, so "
                "nothing would be trained. Give it to --init-from alone, which counts from zero, or raise the limit."
            )
        # The parent's best loss could keep this folder from ever getting a checkpoint_best.pt.
        vars(checkpoint_utils.save_checkpoint).pop("best", None)
        if isinstance(self.trainer.lr_scheduler, ResumablePlateau) and not has_same_dev_set:
            self.trainer.lr_scheduler.forget_progress()
        if self.updates:
            self._apply_to_optimizer(changed_settings(self.checkpoint, self.trainer.cfg))
            logger.info(f"counting on from the {self.checkpoint.updates} updates of {self.checkpoint}")

    def _limit_reached(self) -> str | None:
        """Return the flag that ends the run. fairseq looks at most of them only after one more update."""
        limits, updates = self.trainer.cfg.optimization, self.updates
        bad_validations = fairseq_fixes.early_stopping_state().get("num_runs", 0)
        hours = self.trainer.cumulative_training_time() / _SECONDS_AN_HOUR if updates else 0
        reached = {
            "--patience": 0 < self.trainer.cfg.checkpoint.patience <= bad_validations,
            "--max-update": 0 < limits.max_update <= updates,
            "--max-epoch": 0 < limits.max_epoch < self.batches.next_epoch_idx,
            "--stop-time-hours": 0 < limits.stop_time_hours < hours,
            "--stop-min-lr": self.trainer.get_lr() <= limits.stop_min_lr,
        }
        return next(filter(reached.get, reached), None)

    def _limit_passed(self) -> str | None:
        """Say how the run has gone further than a fresh one would with this command."""
        limits, epochs = self.trainer.cfg.optimization, self.checkpoint.lineage[-1]["epochs"]
        if 0 < limits.max_update < self.updates:
            return f"{self.updates} updates, more than --max-update {limits.max_update}"
        if 0 < limits.max_epoch < epochs:
            return f"{epochs} epochs, more than --max-epoch {limits.max_epoch}"
        return None

    def _apply_to_optimizer(self, changes: Changes) -> None:
        """The stored optimiser brings its own rate, decay and momentum, which would silently win over the command's."""
        command, optimizer = self.trainer.cfg, self.trainer.optimizer
        plain = getattr(optimizer, "fp32_optimizer", getattr(optimizer, "wrapped_optimizer", optimizer))
        wanted = {}
        if changes.keys() & flat_settings(command, ("optimizer",)).keys():
            wanted = {key: value for key, value in getattr(plain, "optimizer_config", {}).items() if key != "lr"}
        if "lr" in changes and isinstance(self.trainer.lr_scheduler, ResumablePlateau):
            wanted["lr"] = command.optimization.lr[0]
        for group in optimizer.param_groups if wanted else ():
            group.update({**wanted, **ast.literal_eval(command.checkpoint.optimizer_overrides)})
        self.trainer.lr_step_update()
