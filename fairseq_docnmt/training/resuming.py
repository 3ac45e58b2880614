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
from fairseq_docnmt.training.settings import DEFAULT_RESTORE_FILE, RESETS

logger = logging.getLogger(__name__)

NEW_STAGE = "For a new stage, take a new --save-dir, with --init-from to start from this model."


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
        self._set_aside: dict[str, object] = {}

    def start(self) -> Start:
        """Refuses a folder that holds another run. Where fairseq would overwrite this one, it is told to resume."""
        settings, saved = self.settings, self.folder.checkpoints()
        restored = self._restored(saved)
        if not saved:
            other = restored or settings.finetune_from_model or settings.continue_once
            if other and not (settings.finetune_from_model or settings.reset_dataloader):
                self._require_place_in_data(Checkpoint(other))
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
        if settings.restore_file != DEFAULT_RESTORE_FILE:
            logger.info(f"{self.folder.path} holds this run already, so it resumes, and --restore-file is not loaded")
            self._set_aside = {name: getattr(settings, name) for name in ("restore_file", *RESETS)}
            settings.restore_file = DEFAULT_RESTORE_FILE
            for reset in RESETS:
                setattr(settings, reset, False)
        return Start(own)

    def restore_settings(self) -> None:
        """Once fairseq has resumed, put back what was typed, which later calls are compared with."""
        for name, value in self._set_aside.items():
            setattr(self.settings, name, value)

    def data_fingerprints(self) -> dict[str, str]:
        """Of what the run trains on, and of the dev set that chooses its best checkpoint."""
        folders, dataset = [*split_paths(self.config.data), *repeated(self.config.replay)], self.command.dataset
        found = {"train": " ".join(self._split(folder, dataset.train_subset, True).fingerprint() for folder in folders)}
        if not dataset.disable_validation:
            name = "valid" if dataset.combine_valid_subsets else dataset.valid_subset.split(",")[0]
            found["valid"] = self._split(folders[0], name, bool(dataset.combine_valid_subsets)).fingerprint()
        return found

    def _restored(self, saved: list[Path]) -> str | None:
        """Return --restore-file, unless it is missing with good reason. fairseq would start from scratch."""
        name = self.settings.restore_file
        path = name.replace(".pt", f"{self.settings.checkpoint_suffix}.pt")
        if name == DEFAULT_RESTORE_FILE:
            return None
        if Path(path).exists():
            return path
        # A job that may be requeued names its own last checkpoint from its first call on.
        if Path(path).resolve() == self.folder.last.resolve() or (saved and _began_with(Checkpoint(saved[0]), name)):
            return None
        beside = f" Did you mean {self.folder.path / path}?" if (self.folder.path / path).exists() else ""
        raise UserError(f"--restore-file {path} does not exist. Correct the path, or drop the flag.{beside}")

    def _require_place_in_data(self, other: Checkpoint) -> None:
        """fairseq skips as many batches as the other run had seen of its epoch, whatever the data."""
        position = (other.state.get("extra_state") or {}).get("train_iterator", {})
        theirs = other.lineage[-1].get("fingerprints", {}).get("train")
        if position.get("iterations_in_epoch") and theirs not in (None, self.data_fingerprints()["train"]):
            raise UserError(
                f"{other} stopped inside an epoch of other data, so part of {self.config.data} would be skipped. "
                "Give it to --init-from, or add --reset-dataloader."
            )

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


def _began_with(own: Checkpoint, restore_file: str) -> bool:
    """Whether this run has loaded the file before, so that it may be gone by now."""
    stored = own.setting("checkpoint", "restore_file")
    if stored == DEFAULT_RESTORE_FILE:  # A later call need not name it.
        return len(own.lineage) > 1 and not own.lineage[-1].get("parents")
    return stored == restore_file
