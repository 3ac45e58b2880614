"""A `--save-dir` holds one run, which one process writes."""

import errno
import fcntl
import logging
import os
import re
from pathlib import Path

from fairseq.dataclass.configs import CheckpointConfig
from fairseq.file_io import PathManager

from fairseq_docnmt.errors import UserError

logger = logging.getLogger(__name__)

VALIDATIONS_FILE = "validations.jsonl"
CHECKPOINT_NAMES = re.compile(r"checkpoint(\d+|_\d+_\d+|_best|_last|\.best_.+)\.pt")


class SaveFolder:
    def __init__(self, settings: CheckpointConfig) -> None:
        self.settings, self.path = settings, Path(settings.save_dir)
        self.last = self.path / f"checkpoint_last{settings.checkpoint_suffix}.pt"

    def lock(self) -> None:
        """Until the process ends. Forked workers do not hold a POSIX lock, so a killed run frees it at once."""
        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path / f".lock{self.settings.checkpoint_suffix}", os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise UserError(
                    f"Another fairseq-train is writing to {self.path}. Give each run its own --save-dir."
                ) from None
            logger.warning(f"{self.path} cannot be locked ({error.strerror}); see that no other run writes there")

    def checkpoints(self) -> list[Path]:
        """Those that fairseq wrote, newest first."""
        suffix = f"{self.settings.checkpoint_suffix}.pt"
        plain_names = {path: path.name.removesuffix(suffix) + ".pt" for path in self.path.glob("checkpoint*.pt")}
        found = [path for path, name in plain_names.items() if CHECKPOINT_NAMES.fullmatch(name)]
        return sorted(found, key=lambda path: (path == self.last, path.stat().st_mtime), reverse=True)

    def keep_numbered(self, saved: str, epoch: int, updates: int) -> None:
        """fairseq skips --save-interval-updates on an update that ends an epoch."""
        settings, suffix = self.settings, re.escape(self.settings.checkpoint_suffix)
        wanted = self.path / f"checkpoint_{epoch}_{updates}{settings.checkpoint_suffix}.pt"
        is_due = settings.save_interval_updates > 0 and updates % settings.save_interval_updates == 0
        source = next(filter(Path.exists, (Path(saved), self.last)), None)
        if not is_due or source is None or source.name == wanted.name or settings.write_checkpoints_asynchronously:
            return
        PathManager.copy(str(source), str(wanted), overwrite=True)
        names = (re.fullmatch(rf"checkpoint_\d+_(\d+){suffix}\.pt", path.name) for path in self.path.iterdir())
        pattern = settings.keep_interval_updates_pattern
        by_update = sorted((int(name[1]), name[0]) for name in names if name)
        numbered = [(update, name) for update, name in by_update if pattern == -1 or update % pattern]
        for _, name in numbered[: -settings.keep_interval_updates] if settings.keep_interval_updates > 0 else []:
            (self.path / name).unlink()
