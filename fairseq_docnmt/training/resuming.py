"""Whether a command goes on with the run in its save folder, starts from a file in fairseq's way, or starts afresh."""

import logging
from pathlib import Path
from typing import NamedTuple

from fairseq.dataclass.configs import CheckpointConfig, FairseqConfig

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.checkpoints.record import Stage
from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentConfig, repeated
from fairseq_docnmt.training.save_folder import SaveFolder

logger = logging.getLogger(__name__)

NEW_STAGE = "For a new stage, take a new --save-dir, with --init-from to start from this model."
_DEFAULT_RESTORE_FILE = "checkpoint_last.pt"
_RESETS = ("reset_optimizer", "reset_lr_scheduler", "reset_meters", "reset_dataloader")
_WHAT_MAKES_A_RUN = {
    "common": ("seed",),
    "optimization": ("lr",),
    "dataset": ("max_tokens", "batch_size"),
    "model": ("dropout",),
    "criterion": ("label_smoothing",),
    "lr_scheduler": ("warmup_updates",),
}


class Start(NamedTuple):
    earlier: Checkpoint | None = None
    """Of the same run."""
    loaded_by_fairseq: Checkpoint | None = None
    """Of another run, which fairseq loads as it is."""


class Resumption:
    def __init__(self, config: DocumentConfig, command: FairseqConfig, languages: Languages) -> None:
        self.config, self.command, self.languages = config, command, languages
        self.settings: CheckpointConfig = command.checkpoint
        self.folder = SaveFolder(self.settings)

    def start(self) -> Start:
        """Refuses a folder that holds another run. Where fairseq would overwrite this one, it is told to resume."""
        settings, saved = self.settings, self.folder.checkpoints()
        restored = self._restored()
        if not saved:
            other = restored or settings.finetune_from_model or settings.continue_once
            return Start(None, Checkpoint(other) if other else None)
        own, can_resume = Checkpoint(saved[0]), saved[0] == self.folder.last
        if own.record is None:
            return Start(None, Checkpoint(restored)) if restored else Start(own if can_resume else None)
        cure = "for a new stage, use --init-from and a new --save-dir"
        own.check_fits(self.languages, f"{self.config.data} ({cure})", exactly=True)
        self._require_same_data(own)
        if restored and Checkpoint(restored).lineage[-1].get("id") == own.lineage[-1].get("id"):
            return Start(Checkpoint(restored))
        by_fairseq = restored or settings.finetune_from_model or settings.continue_once
        self._require_same_parents(own, [by_fairseq] if by_fairseq else repeated(self.config.init_from))
        if not can_resume:
            return Start(None, Checkpoint(by_fairseq) if by_fairseq else None)
        if settings.restore_file != _DEFAULT_RESTORE_FILE:
            logger.info(f"{self.folder.path} holds this run already, so it resumes, and --restore-file is not loaded")
            settings.restore_file = _DEFAULT_RESTORE_FILE
            for reset in _RESETS:
                setattr(settings, reset, False)
        return Start(own)

    def data_fingerprints(self) -> dict[str, str]:
        """Of what the run trains on, and of the dev set that chooses its best checkpoint."""
        folders, dataset = [*split_paths(self.config.data), *repeated(self.config.replay)], self.command.dataset
        found = {"train": " ".join(self._split(folder, dataset.train_subset, True).fingerprint() for folder in folders)}
        if not dataset.disable_validation:
            name = "valid" if dataset.combine_valid_subsets else dataset.valid_subset.split(",")[0]
            found["valid"] = self._split(folders[0], name, bool(dataset.combine_valid_subsets)).fingerprint()
        return found

    def require_same_settings(self, finished: Checkpoint) -> None:
        """A finished run trains no further, so other settings would silently get the old model."""
        for group, keys in _WHAT_MAKES_A_RUN.items():
            for key in keys:
                theirs, ours = finished.setting(group, key), getattr(self.command[group], key, None)
                if theirs is not None and ours is not None and theirs != ours:
                    raise UserError(
                        f"{self.folder.path} holds a finished run with --{key.replace('_', '-')} {theirs}, not {ours}, "
                        "so nothing would be trained. Take a new --save-dir."
                    )

    def _restored(self) -> str | None:
        name = self.settings.restore_file
        if name == _DEFAULT_RESTORE_FILE:
            return None
        path = name.replace(".pt", f"{self.settings.checkpoint_suffix}.pt")
        if not Path(path).exists():
            logger.warning(f"--restore-file {path} does not exist, so it is ignored")
        return path if Path(path).exists() else None

    def _split(self, folder: str, name: str, combine: bool) -> Split:
        return DataFolder(folder).load_split(name, self.languages, combine=combine, impl=self.config.dataset_impl)

    def _require_same_data(self, own: Checkpoint) -> None:
        stage, ours = own.lineage[-1], self.data_fingerprints()
        theirs = stage.get("fingerprints") or self._fingerprints_in_version_1(stage, ours)
        forgets_best = self.settings.reset_meters or self.settings.reset_optimizer
        for role, what in (("train", "training data"), ("valid", "dev set")):
            if role in ours and theirs.get(role, ours[role]) != ours[role] and not (role == "valid" and forgets_best):
                raise UserError(
                    f"{self.folder.path} holds a run on other data: its {what}, in {stage['data']}, was not what "
                    f"{self.config.data} holds now. {NEW_STAGE}"
                )

    def _fingerprints_in_version_1(self, stage: Stage, ours: dict[str, str]) -> dict[str, str]:
        """It stored only the number of sentences and the folder's name."""
        subset, first = self.command.dataset.train_subset, split_paths(self.config.data)[0]
        sizes = [len(self._split(folder, subset, True).source) for folder in split_paths(self.config.data)]
        if stage.get("sentences") not in sizes:
            return {"train": "other"}
        earlier = split_paths(stage["data"])[0]
        try:
            is_same = self._split(earlier, subset, True).fingerprint() == self._split(first, subset, True).fingerprint()
        except UserError:  # The folder has moved.
            is_same = True
        return ours if is_same else {"train": "other"}

    def _require_same_parents(self, own: Checkpoint, paths: list[str]) -> None:
        """A parent need not be there any more, nor be named again."""
        *ancestors, stage = own.lineage
        for path in paths:
            try:
                parent = Checkpoint(path)
            except UserError:
                if path in stage.get("parents", []) or not self.config.init_from:
                    continue
                raise
            last, known = parent.lineage[-1], stage.get("parent_fingerprints")
            if parent.fingerprint in known if known is not None else last in ancestors:
                continue
            if path in stage.get("parents", []) and last.get("id", "") in [each.get("id") for each in ancestors]:
                logger.warning(f"{path} has changed since this run started from it; the run resumes all the same")
                continue
            raise UserError(
                f"{self.folder.path} holds a run that did not start from {path}. For a new stage, take a new --save-dir, with --init-from."
            )
