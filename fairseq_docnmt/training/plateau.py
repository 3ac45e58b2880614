"""fairseq's reduce_lr_on_plateau, with all that it needs to resume."""

from typing import Any

from fairseq.optim.lr_scheduler.reduce_lr_on_plateau import ReduceLROnPlateauLRSchedule


class ResumablePlateau(ReduceLROnPlateauLRSchedule):
    """It also stores how many epochs have passed without progress, which --lr-patience counts."""

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "num_bad_epochs": self.lr_scheduler.num_bad_epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.lr_scheduler.num_bad_epochs = state_dict.get("num_bad_epochs", 0)

    def forget_progress(self) -> None:
        """Start to count afresh, since losses on another dev set do not compare."""
        self.lr_scheduler.best, self.lr_scheduler.num_bad_epochs = self.lr_scheduler.mode_worse, 0
