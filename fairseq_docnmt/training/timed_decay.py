"""A schedule for a run that must end on time, on a machine whose speed is not known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import List  # noqa: UP035

from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from fairseq_docnmt.errors import UserError

_SECONDS_AN_HOUR = 3600


@dataclass
class TimedDecayConfig(FairseqDataclass):
    warmup_updates: int = field(default=0, metadata={"help": "raise the rate linearly over so many updates"})
    lr: List[float] = II("optimization.lr")  # noqa: UP006
    max_update: int = II("optimization.max_update")
    stop_time_hours: float = II("optimization.stop_time_hours")


@register_lr_scheduler("timed_decay", dataclass=TimedDecayConfig)
class TimedDecay(FairseqLRScheduler):
    """The rate falls linearly, and reaches 0 at --max-update or at --stop-time-hours, whichever comes first."""

    def __init__(self, cfg: TimedDecayConfig, optimizer: FairseqOptimizer) -> None:
        super().__init__(cfg, optimizer)
        if not (cfg.max_update > 0 or cfg.stop_time_hours > 0):
            raise UserError("--lr-scheduler timed_decay needs an end. Add --stop-time-hours, --max-update or both.")
        self.seconds_trained: Callable[[], float] = lambda: 0.0
        """Becomes the trainer's clock, which a resumed run carries on and all workers share."""

    def step_update(self, num_updates: int) -> float:
        updates, hours = self.cfg.max_update, self.cfg.stop_time_hours
        by_updates = num_updates / updates if updates > 0 else 0.0
        by_time = self.seconds_trained() / (hours * _SECONDS_AN_HOUR) if hours > 0 else 0.0
        warmth = min(1.0, (num_updates + 1) / (self.cfg.warmup_updates + 1))
        self.optimizer.set_lr(self.cfg.lr[0] * warmth * max(0.0, 1 - max(by_updates, by_time)))
        return self.optimizer.get_lr()
